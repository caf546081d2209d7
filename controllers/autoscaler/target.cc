#include "controllers/autoscaler/target.h"

#include "api/resource/selector.h"
#include "controllers/service/replicas.h"
#include "controllers/set/kind.h"

namespace keelson::autoscaler {
namespace {

using controllers::Context;
using controllers::KindPtr;
using controllers::Note;
using controllers::ObjectPtr;
using resource::member;

constexpr const char* target_index = "target";

std::string target_entry(const AutoscalerObject& autoscaler) {
  const TargetRef& target = autoscaler.spec.target;
  return fmt::format("{} {} {}", autoscaler.metadata.ns, target.kind, target.name);
}

std::vector<KindPtr> kinds_named(const TargetRef& target, Context& context) {
  const controllers::OwnerReference named{.api_version = target.api_version};
  std::vector<KindPtr> kinds = *context.kinds();
  std::erase_if(kinds, [&](const KindPtr& kind) {
    return kind->kind != target.kind ||
           (!target.api_version.empty() && kind->type.group != named.group());
  });
  return kinds;
}

Context::Objects owned_processes(const Target& target, Context& context) {
  const auto owned_by = [&](const resource::Type& type, const std::string& uid) {
    return context.find_objects(&type, controllers::owner_index, uid, controllers::no_limit);
  };
  const resource::Type& type = controllers::type_of<process::Process>();
  KEELSON_LET(processes, owned_by(type, target.uid));
  KEELSON_LET(sets, owned_by(controllers::type_of<set::ProcessSet>(), target.uid));
  for (const ObjectPtr& set : sets) {
    KEELSON_LET(replicas, owned_by(type, set->metadata.uid));
    processes.insert(processes.end(), replicas.begin(), replicas.end());
  }
  return std::move(processes);
}

Context::Objects selected_processes(const AutoscalerObject& autoscaler, const Target& target,
                                    Context& context) {
  const auto& own = autoscaler.spec.selector;
  const auto theirs = resource::LabelSelector::parse(own.empty() ? target.selector : "");
  if (!theirs) {
    return fail(Code::invalid_argument, "the selector of {}: {}", target.title,
                theirs.error().message);
  }
  KEELSON_LET(processes, context.list_objects(controllers::type_of<process::Process>(),
                                              autoscaler.metadata.ns));
  std::erase_if(processes, [&](const ObjectPtr& process) {
    const auto& labels = process->metadata.labels;
    const auto label = [&](std::string_view key) -> std::optional<std::string_view> {
      const auto found = labels.find(std::string(key));
      if (found == labels.end()) return std::nullopt;
      return found->second;
    };
    return !service::has_labels(process->metadata, own) || !theirs->matches(label);
  });
  return std::move(processes);
}

}  // namespace

void declare_targets(controllers::Setup& setup) {
  setup.input<process::Process>();
  setup.input<set::ProcessSet>();
  setup.index<Autoscaler>(target_index, [](const AutoscalerObject& autoscaler) {
    return std::vector{target_entry(autoscaler)};
  });
}

Result<std::variant<Target, Note>> find_target(const AutoscalerObject& autoscaler,
                                               Context& context) {
  const TargetRef& named = autoscaler.spec.target;
  const std::vector<KindPtr> kinds = kinds_named(named, context);
  if (kinds.empty()) return Note{"KindNotFound", "no such kind is served: " + named.kind};
  if (kinds.size() > 1) {
    return Note{"AmbiguousKind",
                fmt::format("several groups have a {}; set scaleTargetRef.apiVersion", named.kind)};
  }
  const KindPtr& kind = kinds.front();
  if (!kind->has_scale) return Note{"NotScalable", named.kind + " has no scale subresource"};

  const Key key{kind->namespaced ? autoscaler.metadata.ns : std::string(), named.name};
  const std::string title = fmt::format("{} {}", named.kind, key.text());
  KEELSON_LET(rivals, context.find<Autoscaler>(target_index, target_entry(autoscaler)));
  for (const AutoscalerObject& rival : rivals) {
    if (rival.metadata.name == autoscaler.metadata.name ||
        kinds_named(rival.spec.target, context) != kinds) {
      continue;
    }
    return Note{"SharedTarget", fmt::format("Autoscaler {} scales {} too; delete one of them",
                                            rival.metadata.name, title)};
  }

  KEELSON_LET(scale, context.fetch_scale(kind, key));
  if (!scale) return Note{"TargetNotFound", "there is no " + title};
  const controllers::Json& replicas = member(*scale, "spec", "replicas");
  return Target{.ref = {kind->type, key.ns, key.name},
                .title = title,
                .uid = std::string(resource::uid_of(*scale)),
                .version = resource::resource_version_of(*scale),
                .replicas = replicas.is_number_integer() ? replicas.get<int>() : 0,
                .selector = std::string(resource::text_of(member(*scale, "status", "selector")))};
}

Result<std::vector<process::ProcessObject>> find_members(const AutoscalerObject& autoscaler,
                                                         const Target& target, Context& context) {
  const bool has_selector = !autoscaler.spec.selector.empty() || !target.selector.empty();
  KEELSON_LET(objects, has_selector ? selected_processes(autoscaler, target, context)
                                    : owned_processes(target, context));
  std::vector<process::ProcessObject> members;
  for (const ObjectPtr& object : objects) {
    if (!service::is_serving(object->metadata)) continue;
    KEELSON_LET(process, controllers::decode<process::Process>(*object));
    // A job that is done will never be ready, and must not hold the count up.
    if (process.status.phase != process::Phase::succeeded) members.push_back(std::move(process));
  }
  return members;
}

}  // namespace keelson::autoscaler
