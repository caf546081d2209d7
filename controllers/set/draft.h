// controllers/set/draft.h: a set's plan while it is being made, with the questions and steps that
// its parts share. Only the planning code includes this.
#pragma once
#include <optional>
#include <string>
#include <vector>

#include "controllers/set/plan.h"

namespace keelson::set {

class Draft {
 public:
  Draft(const SetObject& subject, const Measured& seen, SetPlan& steps)
      : set(subject), spec(subject.spec), measured(seen), replicas(seen.replicas), plan(steps) {}

  const SetObject& set;
  const ProcessSet::Spec& spec;
  const Measured& measured;
  const std::vector<Replica>& replicas;
  SetPlan& plan;
  // Why the set is not ready. The first cause that is given stands.
  std::optional<controllers::Note> unready;

  void say(std::string reason, std::string message);

  [[nodiscard]] bool is_wanted(const Replica& replica) const;
  // Wanted, and not yet a member with a Process.
  [[nodiscard]] bool is_lacking(const Replica& replica) const;
  // Whether a replica leaves through hooks, and is not merely stopped.
  [[nodiscard]] bool has_exit_hooks() const { return spec.drain || spec.remove; }
  // Beyond the count and with no Process, it may hold data, and the set was not removing it.
  [[nodiscard]] bool is_forgotten(const Replica& replica) const;
  // Ready, and for long enough. Asks for a pass when it will be.
  [[nodiscard]] bool is_healthy(const Replica& replica);
  // It is draining, and this run has been ready. That it may cease to be so is no fault.
  [[nodiscard]] bool is_emptying(const Replica& replica) const;
  // Whether its drain hook may be called, and believed.
  [[nodiscard]] bool can_be_asked(const Replica& replica);
  // A member other than `replica` that is not healthy, among those below `limit`.
  [[nodiscard]] const Replica* unhealthy_peer(const Replica& replica, int limit = max_replicas);

  // Asks the volume's node to record a phase, or waits for its answer to an earlier request.
  void request(const Replica& replica, Phase phase, std::string description,
               std::string event = {});
  // Whether the disk has vouched for the volume's status. If not, it is asked to.
  [[nodiscard]] bool confirm(const Replica& replica);
  // Creates its Process, and its Volume if there is none. False, with the cause, if it cannot.
  bool start(const Replica& replica);
  void create_volume(const Replica& replica);
  void update(const Replica& replica);
  void stop(const Replica& replica);
  // Whether a Service should send it connections.
  [[nodiscard]] bool should_serve(const Replica& replica) const;
};

// Steps that disturb no running member, and so may be taken side by side (upkeep.cc).
void plan_upkeep(Draft& draft);
// The one thing that is changed at a time: an update, a join or a removal (change.cc).
void plan_change(Draft& draft);
// The counts, the replicas' phases, and the conditions (report.cc).
void report_replicas(Draft& draft);
void report_drain(Draft& draft);
void report_readiness(Draft& draft);

}  // namespace keelson::set
