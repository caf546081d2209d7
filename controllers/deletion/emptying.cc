#include "controllers/deletion/emptying.h"

namespace keelson::deletion {

using controllers::Object;

namespace {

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

}  // namespace

Result<Contents> objects_defined_by(const Object& definition, std::string_view ns,
                                    controllers::Context& context) {
  KEELSON_LET(whole, context.fetch(definition.kind, definition.metadata.key()));
  if (!whole) return Contents();
  const controllers::KindPtr kind = kind_defined_by(*whole);
  if (!ns.empty() && !kind->namespaced) return Contents();
  auto contents = context.fetch_metadata(kind, ns);
  // A definition whose names were never accepted has no objects.
  if (!contents && contents.error().code == Code::not_found) return Contents();
  return contents;
}

void declare_container(controllers::Setup& setup, const resource::Type& type, std::string kind,
                       std::function<std::string(const Object&)> container_of) {
  setup.housekeeping = true;
  setup.subject().kind = std::make_shared<const resource::KindInfo>(
      resource::KindInfo{.type = type, .kind = std::move(kind), .namespaced = false});
  setup.subject().keep = &controllers::Metadata::deleting;

  controllers::Input& everything = setup.inputs.emplace_back().uncached();
  everything.metadata_only = true;
  everything.trigger = [container_of = std::move(container_of)](const controllers::Change& change,
                                                                controllers::Wakeups& wakeups) {
    if (!change.after) wakeups.wake({{}, container_of(*change.before)});
  };
}

bool plan_emptying(const Contents& contents, controllers::Plan& plan) {
  bool planned = false;
  plan.parallel([&] {
    for (const auto& object : contents) {
      if (object->deleting()) continue;
      // At whatever revision, so that a busy writer cannot hold it up.
      plan.write("Delete " + object->title(),
                 resource::Write::remove(object->ref(), resource::Propagation::background));
      planned = true;
    }
  });
  return planned;
}

controllers::Step& plan_finalizer_removal(const Object& object, std::string_view finalizer,
                                          std::string description, controllers::Plan& plan) {
  Object released = object;
  std::erase(released.metadata.finalizers, finalizer);
  controllers::Step& step = plan.update(object, released);
  step.description = std::move(description);
  return step.destructive();
}

}  // namespace keelson::deletion
