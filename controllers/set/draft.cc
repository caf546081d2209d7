#include "controllers/set/draft.h"

#include <algorithm>

namespace keelson::set {

void Draft::say(std::string reason, std::string message) {
  if (!unready) unready = {std::move(reason), std::move(message)};
}

bool Draft::is_wanted(const Replica& replica) const { return replica.ordinal < spec.replicas; }

bool Draft::is_lacking(const Replica& replica) const {
  return is_wanted(replica) && !(replica.is_live() && replica.phase() == Phase::member);
}

bool Draft::is_forgotten(const Replica& replica) const {
  if (is_wanted(replica) || replica.process || !replica.is_enlisted()) return false;
  const auto listed = std::ranges::find(set.status.members, replica.name, &ReplicaStatus::name);
  return listed == set.status.members.end() || listed->phase == "Pruning" ||
         !is_claimed_by(*replica.volume, set);
}

bool Draft::is_healthy(const Replica& replica) {
  if (!replica.ready_since) return false;
  // A program with no probe that fails at once is ready for an instant.
  const bool is_first_run =
      replica.process->metadata.generation <= 1 && replica.process->status.restarts == 0;
  const Time proven = *replica.ready_since + spec.min_ready;
  if (is_first_run || proven <= plan.now()) return true;
  plan.again_at(proven);
  return false;
}

bool Draft::is_emptying(const Replica& replica) const {
  const std::optional<DrainStatus>& drain = plan.status.drain;
  return replica.is_running() && drain && drain->replica == replica.name && drain->ready_run &&
         drain->ready_run == replica.process->status.start_time;
}

// A program that is still loading its data may well say that it has none. So the run must have been
// ready, unless it never got as far as joining.
bool Draft::can_be_asked(const Replica& replica) {
  if (!replica.is_running()) return false;
  const bool is_half_joined = !replica.has_joined() && replica.is_enlisted();
  return is_emptying(replica) || is_half_joined || is_healthy(replica);
}

const Replica* Draft::unhealthy_peer(const Replica& replica, int limit) {
  for (const Replica& peer : replicas) {
    if (&peer == &replica || peer.ordinal >= limit || is_forgotten(peer)) continue;
    const bool is_needed = peer.phase() == Phase::member || (peer.is_enlisted() && !peer.process);
    if (is_needed && !is_healthy(peer)) return &peer;
  }
  return nullptr;
}

void Draft::request(const Replica& replica, Phase phase, std::string description,
                    std::string event) {
  const VolumeObject& before = *replica.volume;
  if (volume::awaits_answer(before)) return;
  VolumeObject after = before;
  if (phase == Phase::fresh && replica.is_retired()) claim_volume(after, set, replica.ordinal);
  // Only the step from a finished drain sets it, and only the steps onward keep it.
  const bool drained =
      phase >= Phase::removing &&
      (before.status.drained || (before.status.phase == Phase::draining && spec.drain.has_value()));
  after.spec.request = {before.status.data_id, before.status.serial, phase, drained,
                        measured.author};
  controllers::Step& step = plan.update(before, after);
  step.description = std::move(description);
  step.event(std::move(event));
  if (phase == Phase::erased) step.destructive();
}

bool Draft::confirm(const Replica& replica) {
  const VolumeObject& volume = *replica.volume;
  if (volume.status.author == measured.author && !volume::awaits_answer(volume)) return true;
  request(replica, volume.status.phase,
          fmt::format("Have the disk confirm that {} is {}", replica.name,
                      volume::name_of(volume.status.phase)));
  return false;
}

bool Draft::should_serve(const Replica& replica) const {
  const Phase phase = replica.phase().value_or(Phase::fresh);
  return phase == Phase::member || (phase == Phase::fresh && !spec.join && !spec.bootstrap);
}

void Draft::create_volume(const Replica& replica) {
  VolumeObject volume(replica.name);
  claim_volume(volume, set, replica.ordinal);
  plan.create(volume, controllers::Ownership::none);
}

bool Draft::start(const Replica& replica) {
  const auto refuse = [&](const char* reason, std::string message) {
    say(reason, std::move(message));
    return false;
  };
  if (replica.foreign) {
    return refuse("NameTaken",
                  fmt::format("Process {} exists, and {}", replica.name,
                              replica.foreign->deleting() ? "has yet to stop"
                                                          : "does not belong to this set"));
  }
  if (replica.volume && replica.volume->deleting()) {
    return refuse("VolumeDeleted", fmt::format("Volume {} is being deleted", replica.name));
  }
  if (replica.volume && !is_labelled_for(replica.volume->metadata, set, replica.ordinal)) {
    return refuse(
        "NameTaken",
        fmt::format("Volume {} is not this set's; to use it, give it no owner and the "
                    "labels {}={} and {}={}",
                    replica.name, set_label, set.metadata.name, ordinal_label, replica.ordinal));
  }
  const auto writes = [&] {
    if (!replica.volume) {
      create_volume(replica);
    } else if (!is_claimed_by(*replica.volume, set)) {
      VolumeObject claimed = *replica.volume;
      claim_volume(claimed, set, replica.ordinal);
      plan.update(*replica.volume, claimed);
    }
    ProcessObject process(replica.name, process_spec(set, replica.ordinal));
    label_process(process.metadata, set, replica.ordinal, should_serve(replica));
    plan.create(process);
  };
  plan.transaction(fmt::format("Start {} on {}", replica.name,
                               replica.volume ? "its volume" : "a new volume"),
                   writes)
      .event("Starting");
  return true;
}

void Draft::update(const Replica& replica) {
  ProcessObject after = *replica.process;
  after.spec = process_spec(set, replica.ordinal);
  say("Updating", replica.name + " is being updated");
  plan.update(*replica.process, after).event("Updating").description = "Update " + replica.name;
}

void Draft::stop(const Replica& replica) {
  if (!replica.is_live()) return;
  plan.remove(*replica.process).event("Stopping").description = "Stop " + replica.name;
}

}  // namespace keelson::set
