#include <absl/strings/str_join.h>

#include <algorithm>
#include <limits>

#include "controllers/set/draft.h"

namespace keelson::set {
namespace {

using controllers::Condition;

// A call is given this long to answer, however short the stall timeout.
constexpr std::chrono::seconds time_for_a_call(5);

bool holds(const std::vector<Condition>& conditions, std::string_view type) {
  const Condition* condition = controllers::find_condition(conditions, type);
  return condition != nullptr && condition->status == Condition::Status::yes;
}

// Empty for one that is not listed.
std::string shown_phase(const Draft& draft, const Replica& replica) {
  const Phase phase = replica.phase().value_or(Phase::fresh);
  if (!replica.process) {
    if (replica.is_enlisted()) return draft.is_forgotten(replica) ? "" : volume::name_of(phase);
    const bool is_erasing = replica.is_retired() && volume::awaits_answer(*replica.volume) &&
                            replica.volume->spec.request.value().phase == Phase::erased;
    return is_erasing || phase == Phase::erased ? "Pruning" : "";
  }
  if (replica.is_enlisted()) return volume::name_of(phase);
  return replica.is_retired() || !draft.is_wanted(replica) ? "Stopping" : "Starting";
}

std::string some_of(const std::vector<std::string>& names) {
  constexpr size_t most_named = 10;
  const auto named = static_cast<std::ptrdiff_t>(std::min(names.size(), most_named));
  return absl::StrJoin(names.begin(), names.begin() + named, ", ") +
         (names.size() > most_named ? " and more" : "");
}

// A node that finds its replica's name taken on another node makes the Volume REPLICA.ID.
std::vector<std::string> volumes_set_aside(const Draft& draft) {
  std::vector<std::string> names = draft.measured.misnamed;
  std::erase_if(names, [&](std::string_view name) {
    const auto replica = parse_replica_name(name.substr(0, name.rfind('.')));
    return !replica || replica->set != draft.set.metadata.name;
  });
  std::ranges::sort(names);
  return names;
}

void report_forgotten(Draft& draft) {
  std::vector<std::string>& names = draft.plan.status.forgotten;
  std::vector<std::string> parts;
  if (!names.empty()) {
    parts.push_back(fmt::format(
        "never drained, and not running: {}. Their data is kept. Raise replicas to {} to bring "
        "them back, or delete their Volumes to do without",
        some_of(names), parse_replica_name(names.back()).value().ordinal + 1));
  }
  if (const std::vector<std::string> aside = volumes_set_aside(draft); !aside.empty()) {
    parts.push_back(fmt::format(
        "never drained, and replaced on another node: {}. Their data is kept. Take what you need "
        "from these Volumes, and delete them",
        some_of(aside)));
    names.insert(names.end(), aside.begin(), aside.end());
  }
  if (names.empty()) return draft.plan.drop_condition(forgotten_condition);
  const std::string message = absl::StrJoin(parts, "; ");
  if (names != draft.set.status.forgotten) draft.plan.warn(forgotten_condition, message);
  draft.plan.condition(forgotten_condition, true, "DataKept", message);
}

// The attempt, if it has asked the drain hook about this data.
const Attempt* drain_attempt(const Draft& draft, const Replica& replica) {
  const std::optional<Attempt>& attempt = draft.measured.attempt;
  if (!attempt || attempt->is_cancelled || attempt->id.data_id != replica.volume->status.data_id) {
    return nullptr;
  }
  const bool is_turned_back = attempt->outcome && attempt->outcome->is_turned_back;
  return attempt->id.task == Task::drain || is_turned_back ? &*attempt : nullptr;
}

void take_in(const Attempt& attempt, DrainStatus& drain) {
  if (!attempt.outcome || !attempt.outcome->remaining || !attempt.ended) return;
  const auto amount = static_cast<int64_t>(
      std::min<uint64_t>(*attempt.outcome->remaining, std::numeric_limits<int64_t>::max()));
  drain.remaining = amount;
  // Zero has yet to be confirmed. As the lowest, it would make all later progress look like none.
  if (amount == 0 || (drain.lowest && amount >= *drain.lowest)) return;
  drain.lowest = amount;
  drain.last_progress = *attempt.ended;
}

// Why the drain hook is not being called. Empty if nothing is in its way.
std::optional<std::string> drain_obstacle(Draft& draft, const Replica& replica) {
  if (!replica.is_running()) return "it is not running";
  if (!draft.can_be_asked(replica)) return "it has not been ready since it restarted";
  if (const Replica* sick = draft.unhealthy_peer(replica)) return sick->name + " is not healthy";
  for (const Replica& other : draft.replicas) {
    if (draft.is_lacking(other)) return other.name + " has yet to join";
  }
  const std::vector<std::string>& forgotten = draft.plan.status.forgotten;
  if (!forgotten.empty()) return forgotten.front() + " is forgotten";
  return std::nullopt;
}

// Whether the remove hook has been reached, so that the drain is over.
bool is_past_draining(const Draft& draft, const Replica& replica) {
  const std::optional<Attempt>& attempt = draft.measured.attempt;
  return replica.phase() == Phase::removing && attempt && attempt->id.task == Task::remove &&
         !attempt->is_cancelled && attempt->outcome && !attempt->outcome->is_turned_back;
}

// Being overdue is not enough: a slow call that is under way, or a pause between two, may yet end
// in progress. Empty if it has not stalled.
std::optional<std::string> stall_cause(Draft& draft, const Replica& replica, const Attempt* attempt,
                                       const DrainStatus& drain) {
  const Drain& spec = draft.spec.drain.value();
  const Time now = draft.plan.now();
  const Time due = drain.last_progress + spec.stall_timeout;
  if (now < due) {
    draft.plan.again_at(due);
    return std::nullopt;
  }
  const Outcome* outcome = attempt != nullptr && attempt->outcome ? &*attempt->outcome : nullptr;
  const bool was_stalled = holds(draft.set.conditions, stalled_condition);
  if (attempt != nullptr && attempt->is_running) {
    const Time silent = attempt->started + std::max(spec.stall_timeout, time_for_a_call);
    if (now >= silent) return "its hook has not answered";
    draft.plan.again_at(silent);
  } else if (replica.phase() == Phase::draining) {
    if (auto obstacle = drain_obstacle(draft, replica)) return obstacle;
  } else if (is_past_draining(draft, replica)) {
    return std::nullopt;
  }
  const bool is_late = outcome != nullptr && !outcome->is_done() && attempt->ended >= due;
  if (!is_late && !was_stalled) return std::nullopt;
  if (outcome != nullptr && !outcome->failure.empty()) return outcome->failure;
  return drain.remaining ? fmt::format("{} remains", *drain.remaining)
                         : "its hook has not answered";
}

}  // namespace

void report_replicas(Draft& draft) {
  ProcessSet::Status& status = draft.plan.status;
  status = {.drain = status.drain};
  for (const Replica& replica : draft.replicas) {
    if (draft.is_forgotten(replica)) status.forgotten.push_back(replica.name);
    if (std::string phase = shown_phase(draft, replica); !phase.empty()) {
      status.members.push_back({replica.name, std::move(phase), replica.ready_since.has_value()});
    }
    if (!replica.process) continue;
    ++status.replicas;
    if (replica.process->status.phase == process::Phase::running) ++status.running_replicas;
    if (replica.ready_since && replica.has_joined()) ++status.ready_replicas;
    if (!replica.is_outdated) ++status.updated_replicas;
  }
  report_forgotten(draft);
}

void report_drain(Draft& draft) {
  std::optional<DrainStatus>& drain = draft.plan.status.drain;
  const auto replica = std::ranges::find_if(draft.replicas, [&](const Replica& one) {
    return !draft.is_wanted(one) && !draft.is_forgotten(one) &&
           (one.phase() == Phase::draining || one.phase() == Phase::removing);
  });
  if (!draft.spec.drain || replica == draft.replicas.end()) {
    drain.reset();
    if (!draft.spec.drain) return draft.plan.drop_condition(stalled_condition);
    return draft.plan.condition(stalled_condition, false, "NotDraining");
  }
  if (!drain || drain->replica != replica->name) {
    drain = {.replica = replica->name, .last_progress = draft.plan.now()};
  }
  drain->last_progress = std::min(drain->last_progress, draft.plan.now());
  if (draft.is_healthy(*replica)) drain->ready_run = replica->process->status.start_time;
  const Attempt* attempt = drain_attempt(draft, *replica);
  if (attempt != nullptr) take_in(*attempt, *drain);

  const std::optional<std::string> cause = stall_cause(draft, *replica, attempt, *drain);
  if (!cause) return draft.plan.condition(stalled_condition, false, "Draining");
  const std::string message =
      fmt::format("the drain of {} has made no progress for {} s or more: {}. Its data is kept",
                  replica->name, draft.spec.drain->stall_timeout.count(), *cause);
  if (!holds(draft.set.conditions, stalled_condition)) draft.plan.warn(stalled_condition, message);
  draft.plan.condition(stalled_condition, true, "NoProgress", message);
  draft.say(stalled_condition, message);
}

void report_readiness(Draft& draft) {
  for (const Replica& replica : draft.replicas) {
    if (draft.unready || !draft.is_wanted(replica) || draft.is_healthy(replica)) continue;
    draft.say("ReplicaNotReady",
              fmt::format("{} is not ready: {}", replica.name, replica.trouble()));
  }
  for (const ReplicaStatus& member : draft.plan.status.members) {
    if (member.phase == "Pruning") draft.say("Pruning", "erasing the volume of " + member.name);
  }
  if (!draft.unready) {
    // Every wanted replica serves, but this reason is all that a table of sets shows.
    for (const char* type : {forgotten_condition, pruning_condition}) {
      if (!holds(draft.plan.conditions(), type)) continue;
      const Condition* alarm = controllers::find_condition(draft.plan.conditions(), type);
      return draft.plan.condition(ready_condition, true, type, alarm->message);
    }
    return draft.plan.condition(ready_condition, true, "AllReady");
  }
  const controllers::Note& note = *draft.unready;
  const Condition* before = controllers::find_condition(draft.set.conditions, ready_condition);
  if (note.reason == "HookFailed" && (before == nullptr || before->reason != note.reason)) {
    draft.plan.warn(note.reason, note.message);
  }
  draft.plan.condition(ready_condition, false, note.reason, note.message);
}

}  // namespace keelson::set
