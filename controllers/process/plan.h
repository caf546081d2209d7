// controllers/process/plan.h: decides what to do about one Process. Pure.
#pragma once
#include <chrono>
#include <optional>
#include <variant>

#include "controllers/process/recipe.h"
#include "controllers/process/run.h"
#include "controllers/runtime/plan.h"

namespace keelson::process {

// The reason of an obstacle that every new Volume is for a moment, and so is no cause for a
// warning.
inline constexpr const char* volume_pending = "VolumePending";

struct Measured {
  std::string spec_hash;
  Sighting seen;
  // How to start it, or why that cannot succeed. Not measured while the right run is under way.
  Possible<Recipe> recipe;
  // Set if the right run is under way, and its files differ from their sources.
  std::optional<ProjectedFiles> changed_files;

  bool in_touch = true;      // The node has its lease.
  bool wants_fence = false;  // It could be started elsewhere, so it must stop without the lease.
  bool is_known_fenced = false;     // The leader has been told that its run is.
  std::optional<Obstacle> refusal;  // Why the leader did not let it start when last asked.
  bool in_use = false;              // Its run is to be stopped, but is still being sent work.
};

// The steps that act on the machine. None waits for a program to end: the shim's next record wakes
// the controller.
struct StartRun {
  Recipe recipe;
  int64_t run = 0;
  Notes notes;       // Its ports are those of the run before.
  Revision version;  // Of its Process.
  bool fenced = false;
};
struct SetFence {
  Key key;
  int64_t run = 0;
  Revision version;
  bool fenced = false;
};
struct StopRun {
  Key key;
  int64_t run = 0;
  std::chrono::seconds grace{0};
};
struct ClearRun {
  Key key;
  Notes notes;            // For the record, if there is none.
  bool is_stray = false;  // A sweep asks for it, and no pass.
};
struct EraseRecords {
  Key key;
};
using Action = std::variant<StartRun, SetFence, StopRun, ClearRun, EraseRecords, ProjectedFiles>;

using ProcessPlan = controllers::PlanFor<Process, Action>;

// Whether `seen` is a live run of this very object and spec.
[[nodiscard]] bool is_current_run(const Sighting& seen, const ProcessObject& process,
                                  const std::string& hash);

void plan_process(const ProcessObject& process, const Measured& measured, ProcessPlan& plan);

}  // namespace keelson::process
