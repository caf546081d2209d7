#include "controllers/deletion/deletion.h"
#include "controllers/deletion/emptying.h"

namespace keelson::deletion {
namespace {

using controllers::Object;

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
    // So that its kind is known, and the watch of its objects, which wakes this, has begun.
    KEELSON_TRY(context.catch_up());
    const auto kinds = context.kinds();
    for (const controllers::KindPtr& kind : *kinds) {
      if (kind->type.qualified_name() == subject.metadata.name)
        return context.fetch_metadata(kind, {});
    }
    return Contents();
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
