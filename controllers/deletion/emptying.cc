#include "controllers/deletion/emptying.h"

namespace keelson::deletion {

using controllers::Object;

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
