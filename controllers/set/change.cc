// In order of precedence: mend a replica that is down on an old template; finish a removal that
// cannot be undone; call off a drain; roll; add a replica; take one away.
#include <algorithm>

#include "controllers/set/jobs.h"

namespace keelson::set {
namespace {

class Change {
 public:
  explicit Change(Draft& draft) : draft_(draft), spec_(draft.spec) {}

  void decide() {
    const bool is_busy = await_job(draft_);
    if (mend()) return;
    if (is_busy) return describe_job(draft_.measured.attempt.value().id);
    if (const Replica* replica = lowest(&Change::is_past_recall)) return finish_removal(*replica);
    if (const Replica* replica = lowest(&Change::is_called_back)) return call_off(*replica);
    if (roll()) return;
    if (const Replica* replica = next_to_join()) return add(*replica);
    if (const Replica* replica = highest(&Change::is_surplus)) take_away(*replica);
  }

 private:
  using Test = bool (Change::*)(const Replica&) const;

  [[nodiscard]] const Replica* lowest(Test test) const {
    for (const Replica& replica : draft_.replicas) {
      if ((this->*test)(replica)) return &replica;
    }
    return nullptr;
  }
  [[nodiscard]] const Replica* highest(Test test) const {
    for (size_t i = draft_.replicas.size(); i-- > 0;) {
      if ((this->*test)(draft_.replicas[i])) return &draft_.replicas[i];
    }
    return nullptr;
  }

  [[nodiscard]] bool is_past_recall(const Replica& replica) const {
    return replica.is_live() && replica.phase() == Phase::removing &&
           (spec_.remove || (spec_.drain && !draft_.is_wanted(replica)));
  }
  [[nodiscard]] bool is_called_back(const Replica& replica) const {
    return replica.is_live() && draft_.is_wanted(replica) &&
           (replica.phase() == Phase::draining || replica.phase() == Phase::removing);
  }
  [[nodiscard]] bool is_lacking(const Replica& replica) const { return draft_.is_lacking(replica); }
  [[nodiscard]] bool is_surplus(const Replica& replica) const {
    return replica.process && !draft_.is_wanted(replica);
  }
  [[nodiscard]] bool needs_update(const Replica& replica) const {
    return replica.is_outdated && replica.is_live() && draft_.is_wanted(replica);
  }
  [[nodiscard]] bool is_founder(const Replica& replica) const {
    return spec_.bootstrap && replica.ordinal < std::min(spec_.bootstrap->replicas, spec_.replicas);
  }
  [[nodiscard]] bool is_unstarted_founder(const Replica& replica) const {
    return !replica.process && is_founder(replica) &&
           (replica.phase() == Phase::parked || !is_formed());
  }
  [[nodiscard]] bool is_formed() const {
    return std::ranges::any_of(draft_.replicas, &Replica::has_joined);
  }

  void say_up(const Replica& replica, std::string_view what) {
    draft_.say("ScalingUp", fmt::format("{} {}", replica.name, what));
  }
  void say_draining(const Replica& replica) {
    const std::optional<DrainStatus>& drain = draft_.plan.status.drain;
    const auto left = drain ? drain->remaining : std::nullopt;
    draft_.say("ScalingDown", fmt::format("{} is draining{}", replica.name,
                                          left ? fmt::format(", with {} to go", *left) : ""));
  }
  void say_blocked(const Replica& replica, std::string_view aim, const Replica& cause) {
    const char* reason = draft_.is_wanted(replica) ? "ScaleUpBlocked" : "ScaleDownBlocked";
    draft_.say(reason, fmt::format("{} cannot {} until {} is healthy: {}", replica.name, aim,
                                   &cause == &replica ? "it" : cause.name, cause.trouble()));
  }
  void describe_job(const JobId& job) {
    const auto replica = std::ranges::find(draft_.replicas, job.ordinal, &Replica::ordinal);
    if (replica == draft_.replicas.end()) return;
    if (job.task == Task::drain) return say_draining(*replica);
    if (job.task != Task::remove) return say_up(*replica, "is joining");
    draft_.say("ScalingDown", replica->name + " is being removed");
  }

  // True once the hook has succeeded. Until then it is called whenever that is due.
  bool call(Task task, const Replica& replica, const Replica& beside) {
    const Outcome* outcome = outcome_of(draft_, task, replica);
    if (outcome != nullptr && outcome->is_done()) return true;
    const bool has_failed = outcome != nullptr && !outcome->failure.empty();
    if (has_failed) draft_.say("HookFailed", outcome->failure);
    // The new template may be the cure.
    const auto* stall = controllers::find_condition(draft_.plan.conditions(), stalled_condition);
    const bool is_stuck =
        has_failed || (stall != nullptr && stall->status == controllers::Condition::Status::yes);
    const bool would_stay_unready = draft_.is_emptying(beside) && !beside.ready_since;
    if (is_stuck && beside.is_outdated && !would_stay_unready &&
        draft_.unhealthy_peer(beside) == nullptr) {
      draft_.update(beside);
      return false;
    }
    describe_job({task, replica.ordinal});
    if (draft_.confirm(replica)) start_job(draft_, task, replica, beside);
    return false;
  }

  // A replica that is down loses nothing by an update, unless it is the new template that brings
  // replicas down.
  bool mend() {
    const Replica* patient = nullptr;
    const Replica* stopped = nullptr;
    bool is_doubtful = false;
    bool any_ready = false;
    for (const Replica& replica : draft_.replicas) {
      if (!replica.is_live() || replica.is_retired()) continue;
      any_ready = any_ready || replica.ready_since;
      if (draft_.is_emptying(replica)) continue;
      if (!replica.is_outdated) {
        is_doubtful = !draft_.is_healthy(replica) || is_doubtful;
      } else if (!replica.ready_since) {
        patient = &replica;
        const process::Phase phase = replica.process->status.phase;
        if (phase == process::Phase::pending || phase == process::Phase::restarting) {
          stopped = &replica;
        }
      }
    }
    // With none ready, there is nothing left to spare, and they may need each other to get ready.
    if (is_doubtful) patient = any_ready ? nullptr : stopped;
    if (patient != nullptr) draft_.update(*patient);
    return patient != nullptr;
  }

  bool roll() {
    const Replica* next = highest(&Change::needs_update);
    if (next == nullptr) return false;
    for (const Replica& other : draft_.replicas) {
      const bool is_expected =
          other.process || (other.is_enlisted() && !draft_.is_forgotten(other));
      if (&other == next || !is_expected || other.is_retired() || draft_.is_healthy(other))
        continue;
      if (draft_.is_emptying(other)) continue;
      // One that is leaving has more to say for itself.
      if (draft_.is_wanted(other)) {
        draft_.say("Updating", fmt::format("the update waits until {} is healthy: {}", other.name,
                                           other.trouble()));
      }
      return false;
    }
    draft_.update(*next);
    return true;
  }

  // Founders start without waiting for each other.
  [[nodiscard]] const Replica* next_to_join() const {
    const Replica* founder = lowest(&Change::is_unstarted_founder);
    return founder != nullptr ? founder : lowest(&Change::is_lacking);
  }

  void add(const Replica& replica) {
    if (!replica.process) return launch(replica);
    if (!replica.is_live() || !replica.phase() || replica.is_retired()) {
      return say_up(replica, "is not ready: " + replica.trouble());
    }
    if (replica.phase() == Phase::parked) {
      say_up(replica, "is coming back");
      return draft_.request(replica, replica.has_joined() ? Phase::member : Phase::joining,
                            fmt::format("Bring {} back", replica.name));
    }
    if (spec_.bootstrap && !is_formed()) return bootstrap(*spec_.bootstrap);
    join(replica);
  }

  void launch(const Replica& replica) {
    const Replica* sick = is_unstarted_founder(replica) ? nullptr : draft_.unhealthy_peer(replica);
    if (sick != nullptr) return say_blocked(replica, "start", *sick);
    const bool is_ours =
        replica.volume && is_labelled_for(replica.volume->metadata, draft_.set, replica.ordinal);
    if (!is_ours || !replica.is_retired()) {
      draft_.start(replica);
    } else if (replica.phase() == Phase::removed) {
      draft_.request(replica, Phase::fresh,
                     fmt::format("Give {} an empty volume, and keep its old data", replica.name),
                     "VolumeRenewed");
    }
    say_up(replica, "is starting");
  }

  // Whether it is far enough along for a hook that makes it a member, and has said so on disk.
  bool is_joining(const Replica& replica, Readiness needed) {
    const bool is_up =
        needed == Readiness::ready ? draft_.is_healthy(replica) : replica.is_running();
    if (!is_up || !replica.phase()) {
      say_up(replica, "is not ready: " + replica.trouble());
      return false;
    }
    if (replica.phase() == Phase::joining) return true;
    say_up(replica, "is joining");
    draft_.request(replica, Phase::joining, fmt::format("Let {} join", replica.name));
    return false;
  }

  void admit(const Replica& replica) {
    say_up(replica, "is joining");
    draft_.request(replica, Phase::member, fmt::format("Record that {} is a member", replica.name),
                   "Joined");
  }

  // Only the first replica becomes a member by it. The hook may have found the set formed already,
  // by an earlier call with fewer founders, so the others still go through the join hook.
  void bootstrap(const BootstrapHook& hook) {
    for (const Replica& replica : draft_.replicas) {
      // A volume that has yet to report may be a member's.
      if (replica.volume && !replica.phase() && is_claimed_by(*replica.volume, draft_.set)) {
        return say_up(replica, "is not ready: " + replica.trouble());
      }
      if (is_founder(replica) && !is_joining(replica, hook.when)) return;
    }
    const Replica& first = draft_.replicas.front();
    if (call(Task::bootstrap, first, first)) admit(first);
  }

  void join(const Replica& replica) {
    const bool is_alone =
        peers_of(draft_, Task::join, replica).empty() && (replica.has_joined() || !is_formed());
    if (!spec_.join || is_alone) {
      // A founder may need those after it to be ready, and so is not waited for.
      if (replica.phase() == Phase::joining || draft_.is_healthy(replica)) return admit(replica);
      return say_up(replica, "is not ready: " + replica.trouble());
    }
    if (!is_joining(replica, spec_.join->when)) return;
    const Replica* sick = is_founder(replica) ? nullptr : draft_.unhealthy_peer(replica);
    if (sick != nullptr) return say_blocked(replica, "join", *sick);
    if (call(Task::join, replica, replica)) admit(replica);
  }

  // It then goes through the join hook again, which may give it its share back.
  void call_off(const Replica& replica) {
    if (spec_.undrain || (spec_.drain && !spec_.drain->handler.empty())) {
      if (!replica.is_running()) return say_blocked(replica, "return to service", replica);
      if (!call(Task::undrain, replica, replica)) return;
    }
    say_up(replica, "is joining");
    draft_.request(replica, Phase::joining, "Call off the drain of " + replica.name,
                   "DrainCalledOff");
  }

  // With no join hook, a program that has run may have joined by itself.
  [[nodiscard]] bool never_joined(const Replica& replica) const {
    const bool has_run = !replica.process->status.spec_hash.empty();
    if (!replica.phase()) return !has_run;
    return replica.phase() == Phase::fresh && (!has_run || spec_.join || !draft_.has_exit_hooks());
  }

  void take_away(const Replica& replica) {
    const auto say_stopping = [&] { draft_.say("ScalingDown", replica.name + " is stopping"); };
    if (!replica.is_live() || replica.is_retired() || replica.phase() == Phase::parked) {
      return say_stopping();
    }
    if (never_joined(replica)) {
      say_stopping();
      return draft_.stop(replica);
    }
    if (!replica.phase()) return say_blocked(replica, "leave", replica);
    if (!may_leave(replica)) return;
    if (!draft_.has_exit_hooks()) {
      say_stopping();
      return draft_.request(replica, Phase::parked, "Keep the volume of " + replica.name);
    }
    if (spec_.drain) return drain(replica);
    describe_job({Task::remove, replica.ordinal});
    draft_.request(replica, Phase::removing, "Begin to remove " + replica.name, "Removing");
  }

  bool may_leave(const Replica& replica) {
    // With no hooks, nothing is handed to those that leave later.
    const int limit = draft_.has_exit_hooks() ? max_replicas : spec_.replicas;
    if (const Replica* sick = draft_.unhealthy_peer(replica, limit)) {
      say_blocked(replica, "leave", *sick);
      return false;
    }
    const std::vector<std::string>& forgotten = draft_.plan.status.forgotten;
    if (forgotten.empty() || !draft_.has_exit_hooks()) return true;
    draft_.say("ScaleDownBlocked", fmt::format("{} cannot leave while {} is forgotten",
                                               replica.name, forgotten.front()));
    return false;
  }

  void drain(const Replica& replica) {
    if (!draft_.can_be_asked(replica)) return say_blocked(replica, "be drained", replica);
    if (replica.phase() != Phase::draining) {
      say_draining(replica);
      // A preview ends with this step, so it says what follows.
      const char* fate = spec_.prune_volumes ? "erase" : "keep";
      return draft_.request(
          replica, Phase::draining,
          fmt::format("Begin to drain {}, to stop it and {} its volume", replica.name, fate),
          "Draining");
    }
    if (!call(Task::drain, replica, replica)) return;
    describe_job({Task::remove, replica.ordinal});
    draft_.request(replica, Phase::removing, fmt::format("Record that {} is drained", replica.name),
                   "Drained");
  }

  void finish_removal(const Replica& replica) {
    const Outcome* outcome = outcome_of(draft_, Task::remove, replica);
    const bool is_begun = may_be_removed(draft_, replica);
    if ((outcome != nullptr && outcome->is_turned_back) ||
        (draft_.is_wanted(replica) && !is_begun)) {
      say_draining(replica);
      return draft_.request(replica, Phase::draining, "Go back to draining " + replica.name);
    }
    if (outcome == nullptr || !outcome->is_done()) {
      const Replica* beside = &replica;
      const std::vector<const Replica*> peers = peers_of(draft_, Task::remove, replica);
      if (spec_.remove && spec_.remove->on_peer && !peers.empty()) beside = peers.front();
      if (!beside->is_running()) return say_blocked(replica, "be removed", *beside);
      // A half-done removal may be the very reason why the others are not healthy.
      if (!is_begun && !may_leave(replica)) return;
      if (!is_begun && spec_.drain && !draft_.can_be_asked(replica)) {
        return say_blocked(replica, "be removed", replica);
      }
      if (!call(Task::remove, replica, *beside)) return;
    }
    describe_job({Task::remove, replica.ordinal});
    draft_.request(replica, Phase::removed, fmt::format("Record that {} is removed", replica.name),
                   "Removed");
  }

  Draft& draft_;
  const ProcessSet::Spec& spec_;
};

}  // namespace

void plan_change(Draft& draft) { Change(draft).decide(); }

}  // namespace keelson::set
