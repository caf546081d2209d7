#include "controllers/set/jobs.h"

#include <algorithm>

namespace keelson::set {
namespace {

constexpr std::chrono::milliseconds pause_after_progress(100);
constexpr std::chrono::milliseconds first_retry(250);
constexpr int max_doublings = 5;

std::optional<Hook> hook_for(const ProcessSet::Spec& spec, Task task) {
  switch (task) {
    case Task::bootstrap:
      return spec.bootstrap;
    case Task::join:
      return spec.join;
    case Task::undrain:
      return spec.undrain;
    case Task::remove:
      return spec.remove;
    case Task::drain:
      break;
  }
  return std::nullopt;
}

std::optional<Drain> drain_for(const ProcessSet::Spec& spec, Task task) {
  const bool has_handler = spec.drain && !spec.drain->handler.empty();
  const bool is_used =
      task == Task::drain || task == Task::remove || (task == Task::undrain && has_handler);
  return is_used ? spec.drain : std::nullopt;
}

JobId id_of(const Draft& draft, Task task, const Replica& replica) {
  const controllers::Json hooks = {controllers::encode_fields(hook_for(draft.spec, task)),
                                   controllers::encode_fields(drain_for(draft.spec, task))};
  return {task, replica.ordinal, replica.volume->status.data_id, replica.volume->status.serial,
          hooks.dump()};
}

Member describe(const Draft& draft, const Replica& replica) {
  Member member{.name = replica.name,
                .ordinal = replica.ordinal,
                .volume = replica.volume->status.path,
                .node = replica.volume->spec.node};
  const auto host = draft.measured.hosts.find(member.node);
  if (host != draft.measured.hosts.end()) member.host = host->second;
  if (!replica.process) return member;
  member.uid = replica.process->metadata.uid;
  for (const process::Port& port : replica.process->status.ports) {
    member.ports[port.name] = port.port;
  }
  return member;
}

bool still_fits(const Draft& draft, const JobId& id) {
  const auto replica = std::ranges::find(draft.replicas, id.ordinal, &Replica::ordinal);
  if (replica == draft.replicas.end() || !replica->phase() ||
      id != id_of(draft, id.task, *replica)) {
    return false;
  }
  return id.task == Task::remove || draft.is_wanted(*replica) == (id.task != Task::drain);
}

// A drain and its confirmation take turns, so each waits for the other's pause too.
std::optional<Time> earliest_call(const Draft& draft, const JobId& id) {
  const std::optional<Attempt>& last = draft.measured.attempt;
  if (!last || !last->outcome || !last->ended || last->outcome->is_done()) return std::nullopt;
  const bool is_turned_back =
      last->outcome->is_turned_back && id.task == Task::drain && last->id.data_id == id.data_id;
  if (last->id != id && !is_turned_back) return std::nullopt;
  if (id.task != Task::drain) {
    return *last->ended + first_retry * (1 << std::clamp(last->failures - 1, 0, max_doublings));
  }
  const std::optional<DrainStatus>& drain = draft.plan.status.drain;
  if (drain && drain->last_progress == *last->ended) return *last->ended + pause_after_progress;
  return *last->ended + draft.spec.drain.value().period;
}

}  // namespace

bool await_job(Draft& draft) {
  const std::optional<Attempt>& attempt = draft.measured.attempt;
  if (!attempt || !attempt->is_running) return false;
  const std::string hook = fmt::format("the {} hook of {}", name_of(attempt->id.task),
                                       replica_name(draft.set.metadata.name, attempt->id.ordinal));
  if (attempt->is_cancelled || !still_fits(draft, attempt->id)) {
    draft.say("Progressing", hook + " is being stopped");
    if (!attempt->is_cancelled) draft.plan.act("Stop " + hook, CancelJob{draft.set.metadata.key()});
  } else if (attempt->outcome && !attempt->outcome->failure.empty()) {
    draft.say("HookFailed", attempt->outcome->failure);
  }
  return true;
}

const Outcome* outcome_of(const Draft& draft, Task task, const Replica& replica) {
  const std::optional<Attempt>& attempt = draft.measured.attempt;
  if (!attempt || attempt->is_cancelled || !attempt->outcome) return nullptr;
  return attempt->id == id_of(draft, task, replica) ? &*attempt->outcome : nullptr;
}

std::vector<const Replica*> peers_of(const Draft& draft, Task task, const Replica& replica) {
  const Phase phase = task == Task::bootstrap ? Phase::joining : Phase::member;
  std::vector<const Replica*> peers;
  for (const Replica& peer : draft.replicas) {
    if (&peer == &replica || !peer.is_live() || peer.phase() != phase) continue;
    if (task != Task::bootstrap || draft.is_wanted(peer)) peers.push_back(&peer);
  }
  return peers;
}

bool may_be_removed(const Draft& draft, const Replica& replica) {
  const std::optional<Attempt>& last = draft.measured.attempt;
  const volume::Volume::Status& now = replica.volume->status;
  const bool has_just_drained = last && last->id.task == Task::drain &&
                                last->id.data_id == now.data_id &&
                                last->id.serial + 1 == now.serial;
  return draft.spec.remove && !has_just_drained;
}

void start_job(Draft& draft, Task task, const Replica& replica, const Replica& beside) {
  Job job{.id = id_of(draft, task, replica)};
  if (const auto earliest = earliest_call(draft, job.id);
      earliest && *earliest > draft.plan.now()) {
    return draft.plan.again_at(*earliest);
  }
  const controllers::Metadata& set = draft.set.metadata;
  job.membership = {set.ns, set.name, draft.spec.replicas, describe(draft, replica)};
  for (const Replica* peer : peers_of(draft, task, replica)) {
    job.membership.peers.push_back(describe(draft, *peer));
  }
  job.beside = describe(draft, beside);
  job.hook = hook_for(draft.spec, task);
  job.drain = drain_for(draft.spec, task);
  job.may_be_removed = task == Task::remove && may_be_removed(draft, replica);
  const std::string description =
      job.hook || task != Task::remove
          ? fmt::format("Run the {} hook of {}", name_of(task), replica.name)
          : fmt::format("Confirm that {} is empty", replica.name);
  draft.plan.act(description, StartJob{set.key(), std::move(job)});
  // Its end wakes the set, so there is no pass to spend on checking it.
  draft.plan.again_after(std::chrono::seconds(1));
}

}  // namespace keelson::set
