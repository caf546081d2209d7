#include "controllers/deletion/deletion.h"
#include "controllers/deletion/emptying.h"

namespace keelson::deletion {
namespace {

using controllers::Object;

// In a served version if there is one, and otherwise in the stored one.
controllers::KindPtr kind_defined_by(const Object& definition) {
  const auto text = [&](auto... path) {
    return std::string(resource::text_of(resource::member(definition.content, "spec", path...)));
  };
  resource::KindInfo kind{.type = {text("group"), {}, text("names", "plural")},
                          .kind = text("names", "kind"),
                          .namespaced = text("scope") == "Namespaced"};
  for (const char* mark : {"storage", "served"}) {
    for (const auto& version : resource::member(definition.content, "spec", "versions")) {
      if (resource::member(version, mark) == true) kind.type.version = version.value("name", "");
    }
  }
  return std::make_shared<const resource::KindInfo>(std::move(kind));
}

class DefinitionRemover final : public controllers::Controller<Object, Contents> {
 public:
  DefinitionRemover() : Controller("definition-remover") {}

  void setup(controllers::Setup& setup) override {
    declare_container(setup, resource::types::definitions(), "CustomResourceDefinition",
                      [](const Object& object) { return object.kind->type.qualified_name(); });
    // Definitions are large, and seldom deleted.
    setup.subject().metadata_only = true;
  }

  Result<Contents> measure(const Object& subject, controllers::Context& context) override {
    if (!subject.metadata.has_finalizer(resource::finalizers::definition)) return Contents();
    // So that the watch of its objects, which wakes this, has begun.
    KEELSON_TRY(context.catch_up());
    KEELSON_LET(definition, context.fetch(subject.kind, subject.metadata.key()));
    if (!definition) return Contents();
    auto contents = context.fetch_metadata(kind_defined_by(*definition), {});
    // A definition whose names were never accepted has no objects.
    if (!contents && contents.error().code == Code::not_found) return Contents();
    return contents;
  }

  void plan(const Object& definition, const Contents& contents, Plan& plan) const override {
    if (!definition.metadata.has_finalizer(resource::finalizers::definition)) return;
    if (plan_emptying(contents, plan) || !contents.empty()) return;
    plan_finalizer_removal(definition, resource::finalizers::definition,
                           "Finish deleting " + definition.title(), plan);
  }
};

}  // namespace

std::shared_ptr<controllers::Reconciler> make_definition_remover() {
  return std::make_shared<DefinitionRemover>();
}

}  // namespace keelson::deletion
