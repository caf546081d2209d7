#include "controllers/runtime/simulation.h"

#include <absl/container/node_hash_map.h>

#include <algorithm>
#include <deque>
#include <limits>

#include "controllers/runtime/call_context.h"
#include "controllers/runtime/guarded_call.h"
#include "controllers/runtime/sweep.h"

namespace keelson::controllers {
namespace {

constexpr std::chrono::seconds catch_up_limit{30};
constexpr int max_plans_per_object = 1000;

bool is_held(const Object& object) {
  return !object.metadata.finalizers.empty() ||
         (object.kind->type == resource::types::namespaces() &&
          !resource::member(object.content, "spec", "finalizers").empty());
}

void mark_deleted(Object& object, const resource::Write& removal, Time now) {
  Metadata& metadata = object.metadata;
  if (!metadata.deleted) metadata.deleted = now;
  if (removal.propagation == resource::Propagation::foreground) {
    metadata.finalizers.emplace_back(resource::finalizers::foreground);
  } else if (removal.propagation == resource::Propagation::orphan) {
    metadata.finalizers.emplace_back(resource::finalizers::orphan);
  }
}

// What the server would make of an update, a patch or a creation, without its defaults and checks.
Result<Object> after_write(const KindPtr& kind, const Object* before,
                           const resource::Write& write) {
  const bool replaces = before == nullptr || write.verb == resource::Verb::update;
  Json json = replaces ? write.body : before->to_json();
  if (!replaces && write.verb == resource::Verb::json_patch) {
    json = json.patch(write.body);
  } else if (!replaces) {
    json.merge_patch(write.body);
  }
  KEELSON_LET(after, Object::from_json(kind, std::move(json)));
  if (before == nullptr) {
    after.metadata.generation = 1;
  } else if (resource::member(after.content, "spec") != resource::member(before->content, "spec")) {
    after.metadata.generation = before->metadata.generation + 1;
  }
  return std::move(after);
}

class Simulation {
 public:
  Simulation(Services& services, std::span<const std::unique_ptr<Binding>> bindings)
      : services_(services), bindings_(bindings), overlay_(services.informers) {}

  Result<Preview> run(const Proposal& proposal) {
    KEELSON_TRY(services_.informers.catch_up(catch_up_limit));
    kinds_ = services_.informers.kinds();
    for (const Json& object : proposal.objects) KEELSON_TRY(propose(object));
    for (const ObjectName& name : proposal.deletions) KEELSON_TRY(propose_deletion(name));
    if (proposal.everything) {
      for (const auto& binding : bindings_) wake(*binding, binding->all_items(&overlay_));
    }
    while (!waiting_.empty() && !preview_.truncated) {
      Entry& entry = *waiting_.front();
      waiting_.pop_front();
      play(*bindings_[entry.first.first], entry.first.second, entry.second);
    }
    if (proposal.everything) {
      for (const auto& binding : bindings_) add_strays(*binding);
    }
    return std::move(preview_);
  }

 private:
  struct Progress {
    bool waiting = false;
    bool ended = false;  // What follows depends on the outside world.
    int plans = 0;
    int stages = 0;
    size_t fingerprint = 0;
  };
  using Entry = std::pair<const std::pair<size_t, Item>, Progress>;

  // Null for a kind that is not served yet, which no controller can be reading.
  [[nodiscard]] KindPtr kind_named(std::string_view api_version, std::string_view name) const {
    const OwnerReference named{.api_version = std::string(api_version)};
    const auto found = std::ranges::find_if(*kinds_, [&](const KindPtr& kind) {
      return kind->kind == name && kind->type.group == named.group();
    });
    return found == kinds_->end() ? nullptr : *found;
  }

  Result<> propose(const Json& json) {
    const std::string_view api_version = resource::text_of(resource::member(json, "apiVersion"));
    const std::string_view name = resource::text_of(resource::member(json, "kind"));
    if (api_version.empty() || name.empty() || resource::name_of(json).empty()) {
      return fail(Code::invalid_argument, "each object needs apiVersion, kind and metadata.name");
    }
    const KindPtr kind = kind_named(api_version, name);
    if (!kind) return {};
    KEELSON_LET(object, Object::from_json(kind, json));
    if (!kind->namespaced) object.metadata.ns.clear();
    put(std::move(object), false);
    return {};
  }

  Result<> propose_deletion(const ObjectName& name) {
    const KindPtr kind = kind_named(name.api_version, name.kind);
    if (!kind) return {};
    auto written =
        services_.client.write(resource::Write::remove({kind->type, name.ns, name.name}), true);
    if (!written && written.error().reason == resource::Reason::not_found) return {};
    if (!written) return fail(written.error());
    KEELSON_LET(object, Object::from_json(kind, std::move(written->object)));
    put(std::move(object), written->effect == resource::Effect::deleted);
    return {};
  }

  void put(Object object, bool gone) {
    if (object.metadata.uid.empty()) object.metadata.uid = fmt::format("planned-{}", ++uids_);
    // No remembered answer about namespaces covers an object that is not stored.
    if (!object.metadata.version) object.metadata.version = {std::numeric_limits<int64_t>::max()};
    for (const auto& [cache, change] : overlay_.put(object, gone)) {
      for (const Consumer& consumer : cache->consumers()) {
        Binding& binding = *bindings_[consumer.controller];
        std::vector<Item> woken;
        binding.route(*consumer.input, *cache, change, &overlay_, woken);
        wake(binding, woken);
      }
    }
  }

  void wake(const Binding& binding, const std::vector<Item>& items) {
    for (const Item& item : items) {
      Entry& entry = *progress_.try_emplace({binding.place(), item}).first;
      if (entry.second.ended || std::exchange(entry.second.waiting, true)) continue;
      waiting_.push_back(&entry);
    }
  }

  void play(Binding& binding, const Item& item, Progress& progress) {
    progress.waiting = false;
    if (progress.ended) return;
    if (++progress.plans > max_plans_per_object) preview_.truncated = true;
    const ObjectPtr object = overlay_.view_of(*item.cache).get(item.key);
    const Result<> played = guarded_call([&]() -> Result<> {
      if (!binding.has_filled_caches()) {
        return fail(Code::unavailable, "a kind that this controller reads is not served");
      }
      KEELSON_LET(subject, binding.subject_of(item, &overlay_));
      if (!subject) return {};
      KEELSON_LET(schedule, binding.decide(item, *subject, &overlay_));
      return follow(binding, item, *subject, schedule, progress);
    });
    if (played) return;
    progress.ended = true;
    Step unknown{.description = "Work out the steps", .stage = ++progress.stages};
    add(describe(binding.name(), object.get(), unknown.blocked({}, played.error().message)));
  }

  Result<> follow(Binding& binding, const Item& item, const Object& subject,
                  const Schedule& schedule, Progress& progress) {
    const size_t fingerprint = schedule.fingerprint();
    if (fingerprint != 0 && std::exchange(progress.fingerprint, fingerprint) == fingerprint)
      return {};
    const int earlier_stages = progress.stages;
    const auto show = [&](const Step& step, const std::optional<std::string>& refusal) {
      progress.ended = progress.ended || step.action.has_value() || step.obstacle || refusal;
      if (step.description.empty()) return;
      PlannedStep planned = describe(binding.name(), &subject, step);
      planned.stage += earlier_stages;
      progress.stages = std::max(progress.stages, planned.stage);
      if (refusal) planned.blocked = *refusal;
      add(std::move(planned));
    };
    int last_stage = std::numeric_limits<int>::max();
    for (const Step& step : schedule.steps) {
      const std::optional<std::string> refusal = refusal_of(step);
      show(step, refusal);
      if (refusal) last_stage = std::min(last_stage, step.stage);
      if (refusal || step.stage > last_stage) continue;
      for (const resource::Write& write : step.commit.writes) KEELSON_TRY(imitate(binding, write));
    }
    for (const Step& step : schedule.unreachable) show(step, std::nullopt);
    if (fingerprint != 0 && !schedule.delay) wake(binding, {item});
    return {};
  }

  // Why the server would refuse the step's objects. Other failures of a dry run mean nothing, since
  // the server does not know what has been imagined.
  std::optional<std::string> refusal_of(const Step& step) {
    for (resource::Write write : step.commit.writes) {
      if (write.verb == resource::Verb::remove ||
          overlay_.changed(write.ref.type).contains({write.ref.ns, write.ref.name})) {
        continue;
      }
      const auto tried = services_.client.write(std::move(write), true);
      if (!tried && (tried.error().reason == resource::Reason::invalid ||
                     tried.error().reason == resource::Reason::too_large)) {
        return tried.error().message;
      }
    }
    return std::nullopt;
  }

  Result<> imitate(Binding& binding, const resource::Write& write) {
    const auto kind = std::ranges::find_if(*kinds_, [&](const KindPtr& one) {
      return one->type.plural == write.ref.type.plural && one->type.group == write.ref.type.group;
    });
    if (kind == kinds_->end()) {
      return fail(Code::not_found, "{} are not served", write.ref.type.qualified_name());
    }
    CallContext reader(binding, nullptr, nullptr, &overlay_);
    ObjectPtr before;
    if (!write.ref.name.empty()) {
      KEELSON_LET(found, reader.fetch(*kind, {write.ref.ns, write.ref.name}));
      before = std::move(found);
    }
    if (before && write.verb == resource::Verb::create) {
      return fail(Code::already_exists, "{} exists already", before->title());
    }
    if (!before && write.verb != resource::Verb::create && write.verb != resource::Verb::apply) {
      return {};
    }

    Object after = before ? *before : Object();
    if (write.verb == resource::Verb::remove) {
      mark_deleted(after, write, services_.options.clock->now());
    } else {
      KEELSON_LET(changed, after_write(*kind, before.get(), write));
      after = std::move(changed);
    }
    if (before && after.to_json() == before->to_json()) return {};
    const bool gone = after.deleting() && !is_held(after);
    put(std::move(after), gone);
    return {};
  }

  void add_strays(Binding& binding) {
    const auto strays = binding.find_strays(&overlay_);
    if (!strays) {
      return add({.controller = binding.name(),
                  .description = "Look for strays",
                  .blocked = strays.error().message});
    }
    for (const auto& stray : *strays) add(describe_stray(binding.name(), stray));
  }

  void add(PlannedStep step) {
    preview_.truncated = preview_.truncated || preview_.steps.size() == max_preview_steps;
    if (!preview_.truncated) preview_.steps.push_back(std::move(step));
  }

  Services& services_;
  std::span<const std::unique_ptr<Binding>> bindings_;
  Overlay overlay_;
  Informers::Kinds kinds_;
  absl::node_hash_map<std::pair<size_t, Item>, Progress> progress_;
  std::deque<Entry*> waiting_;
  Preview preview_;
  int uids_ = 0;
};

}  // namespace

Result<Preview> simulate(const Proposal& proposal, Services& services,
                         std::span<const std::unique_ptr<Binding>> bindings) {
  return Simulation(services, bindings).run(proposal);
}

}  // namespace keelson::controllers
