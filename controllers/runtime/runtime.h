// controllers/runtime/runtime.h: runs controllers against a resource Client.
#pragma once
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "controllers/runtime/controller.h"
#include "controllers/runtime/preview.h"
#include "store/clock.h"

namespace keelson::leader {
class Leadership;
}

namespace keelson::controllers {

enum class Moment { before, after };

struct RuntimeOptions {
  enum class Mode {
    threads,    // Passes run on the runtime's own threads.
    manual,     // Passes run only inside `Runtime::turn`, in a repeatable order.
    plan_only,  // No pass runs; `Runtime::preview` works.
  };
  Mode mode = Mode::threads;
  std::shared_ptr<Clock> clock = system_clock();
  // Called around every step, on the thread that runs it. The runtime's own writes (finalizers and
  // status) come with an empty description. False halts the runtime, as a crash would.
  std::function<bool(Moment, const PlannedStep&)> on_step;
  // If set, controllers act only during its terms, and each of their writes is guarded by the term.
  // Between terms their caches stay current. It must outlive the runtime.
  const leader::Leadership* leadership = nullptr;
  std::vector<std::string> machine_controllers;  // The names of those that act whoever leads.
};

// Counts are since the runtime started.
struct ControllerStats {
  std::string name;
  uint64_t passes = 0;
  uint64_t failures = 0;  // Of passes and sweeps.
  uint64_t blocked = 0;   // Passes that stopped at a blocked step.
  uint64_t conflicts = 0;
  uint64_t steps = 0;
  uint64_t sweeps = 0;
  std::chrono::microseconds busy{};  // In `measure`, `plan`, `actuate` and `survey`.
  size_t queued = 0;
  size_t running = 0;
  size_t failing = 0;               // Objects whose last pass failed or was blocked.
  std::string last_failure;         // Of any pass or sweep.
  std::vector<std::string> strays;  // What the last sweep found and left.
};

// Callable from any thread, after `start`. Destroying it asks running calls to stop, and waits for
// them and for the commits in flight.
class Runtime {
 public:
  // Calls each controller's `setup`.
  [[nodiscard]] static Result<std::unique_ptr<Runtime>> create(Controllers controllers,
                                                               RuntimeOptions options = {});
  virtual ~Runtime() = default;

  // The definitions of the controllers' own kinds, for `RegistryOptions::builtin_definitions`.
  [[nodiscard]] virtual std::vector<Json> definitions() const = 0;
  // Returns at once. Each controller begins when its caches are full, with a pass for every object,
  // and then sweeps for strays. The client must outlive the runtime.
  [[nodiscard]] virtual Result<> start(resource::Client& client) = 0;

  // Changes nothing, in the store or outside it.
  [[nodiscard]] virtual Result<Preview> preview(const Proposal& proposal) = 0;
  [[nodiscard]] virtual std::vector<ControllerStats> stats() const = 0;

  // Between these two the store may be in a state that never was, as in the middle of a rewind: no
  // step starts, and no plan made meanwhile is run. Afterwards everything is reconciled and swept.
  virtual void pause() = 0;
  virtual void resume() = 0;
  // Call it when a term of `RuntimeOptions::leadership` has begun. It does not wait.
  virtual void begin_term() = 0;

  // For Mode::manual. Brings the caches up to date and does one piece of work. False if there was
  // none, or the runtime has halted.
  [[nodiscard]] virtual Result<bool> turn() = 0;
  // How long until the next retry or timer, if there is one.
  [[nodiscard]] virtual std::optional<Duration> next_timer() const = 0;
};

}  // namespace keelson::controllers
