#include <algorithm>

#include "controllers/set/draft.h"

namespace keelson::set {
namespace {

// A Process that a set of this name left behind, when it was deleted with --cascade=orphan.
bool adopt_orphan(Draft& draft, const Replica& replica) {
  if (!replica.foreign || replica.foreign->deleting() ||
      !is_labelled_for(replica.foreign->metadata, draft.set, replica.ordinal)) {
    return false;
  }
  const auto writes = [&] {
    ProcessObject adopted = *replica.foreign;
    const controllers::KindPtr& kind = controllers::shape_of<ProcessSet>().info();
    adopted.metadata.owners = {{kind->type.api_version(), kind->kind, draft.set.metadata.name,
                                draft.set.metadata.uid, true, true}};
    draft.plan.update(*replica.foreign, adopted);
    if (!replica.volume || !is_labelled_for(replica.volume->metadata, draft.set, replica.ordinal)) {
      return;
    }
    VolumeObject claimed = *replica.volume;
    claim_volume(claimed, draft.set, replica.ordinal);
    draft.plan.update(*replica.volume, claimed);
  };
  draft.plan.transaction("Adopt " + replica.name, writes).event("Adopted");
  return true;
}

void keep_labels(Draft& draft, const Replica& replica) {
  const ProcessObject& before = *replica.process;
  controllers::Metadata wanted{.labels = before.metadata.labels,
                               .annotations = before.metadata.annotations};
  const bool serving = draft.should_serve(replica);
  label_process(wanted, draft.set, replica.ordinal, serving);
  if (wanted.labels == before.metadata.labels &&
      wanted.annotations == before.metadata.annotations) {
    return;
  }
  ProcessObject after = before;
  after.metadata.labels = std::move(wanted.labels);
  after.metadata.annotations = std::move(wanted.annotations);
  const bool was_serving = !before.metadata.labels.contains(serving_label);
  draft.plan.update(before, after).description =
      serving == was_serving ? "Label " + replica.name
      : serving              ? fmt::format("Put {} in service", replica.name)
                             : fmt::format("Take {} out of service", replica.name);
}

void tend_running(Draft& draft, const Replica& replica) {
  if (!replica.volume) return draft.create_volume(replica);
  if (replica.is_retired() || (replica.phase() == Phase::parked && !draft.is_wanted(replica))) {
    if (draft.confirm(replica)) draft.stop(replica);
    return;
  }
  keep_labels(draft, replica);
  // Its directory may be what keeps it from being made.
  if (replica.phase() || !is_claimed_by(*replica.volume, draft.set)) return;
  VolumeObject placed = *replica.volume;
  placed.spec.directory = draft.spec.volume_directory;
  if (placed.spec.directory != replica.volume->spec.directory &&
      controllers::find_condition(placed.conditions, "Reconciled") != nullptr) {
    draft.plan.update(*replica.volume, placed);
  }
}

// Members come back all at once, since none may be ready until most are there.
void tend_absent(Draft& draft, const Replica& replica) {
  if (!replica.is_enlisted() || draft.is_forgotten(replica)) return;
  if (draft.is_wanted(replica) || draft.has_exit_hooks()) {
    draft.start(replica);
  } else {
    draft.request(replica, Phase::parked, "Keep the volume of " + replica.name);
  }
}

std::optional<controllers::Note> pruning_obstacle(const Draft& draft) {
  if (!draft.measured.misnamed.empty()) {
    return {
        {"ConflictingLabels", fmt::format("Volume {} has this set's label, but no replica's name",
                                          draft.measured.misnamed.front())}};
  }
  for (const Replica& replica : draft.replicas) {
    if (!replica.volume || draft.is_wanted(replica)) continue;
    if (!is_claimed_by(*replica.volume, draft.set)) {
      return {{"NotOwned", fmt::format("this set does not own Volume {}", replica.name)}};
    }
    if (!is_labelled_for(replica.volume->metadata, draft.set, replica.ordinal)) {
      return {
          {"ConflictingLabels",
           fmt::format("the labels or owners of Volume {} conflict with its name", replica.name)}};
    }
  }
  return std::nullopt;
}

// Like every write of a plan, a request commits only if the set is as it was measured. So a volume
// is never erased for a count that has since been raised.
void prune(Draft& draft) {
  if (const auto obstacle = draft.spec.prune_volumes ? pruning_obstacle(draft) : std::nullopt) {
    const std::string message = obstacle->message + "; nothing is erased until that is put right";
    if (!controllers::find_condition(draft.set.conditions, pruning_condition)) {
      draft.plan.warn(pruning_condition, message);
    }
    return draft.plan.condition(pruning_condition, true, obstacle->reason, message);
  }
  const Replica* undrained = nullptr;
  for (const Replica& replica : draft.replicas) {
    if (!draft.spec.prune_volumes || !replica.phase() || draft.is_wanted(replica) ||
        replica.process || replica.foreign || replica.is_enlisted()) {
      continue;
    }
    if (!replica.volume->status.drained) {
      undrained = &replica;
    } else if (replica.phase() == Phase::removed) {
      draft.request(replica, Phase::erased, "Erase the volume of " + replica.name, "Pruning");
    }
  }
  if (undrained == nullptr) return draft.plan.drop_condition(pruning_condition);
  draft.plan.condition(
      pruning_condition, false, "NotDrained",
      fmt::format("Volume {} is kept, since no drain hook has emptied it", undrained->name));
}

}  // namespace

void plan_upkeep(Draft& draft) {
  for (const Replica& replica : draft.replicas) {
    if (adopt_orphan(draft, replica)) continue;
    if (replica.is_live()) {
      tend_running(draft, replica);
    } else if (replica.process) {
      continue;
    } else if (replica.phase() != Phase::erased) {
      tend_absent(draft, replica);
    } else if (!replica.volume->deleting() &&
               is_labelled_for(replica.volume->metadata, draft.set, replica.ordinal) &&
               draft.confirm(replica)) {
      draft.plan.remove(*replica.volume);
    }
  }
  prune(draft);
}

}  // namespace keelson::set
