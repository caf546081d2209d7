// controllers/process/departure.h: lets whoever sends a program its work see it off before it
// stops.
//
// Before the controller stops a running program on purpose, it asks whether the program is in use.
// While it is, the Process is stored as not ready, with the reason Leaving, and is asked about
// again. A stop that fencing demands never waits.
#pragma once
#include "controllers/process/kind.h"
#include "controllers/runtime/context.h"
#include "controllers/runtime/setup.h"

namespace keelson::process {

// Callable from any thread.
class Departures {
 public:
  virtual ~Departures() = default;

  // Declares what `is_in_use` reads.
  virtual void setup(controllers::Setup& setup) = 0;
  // Called from `measure`. It is false within the Process's grace period of the first call.
  [[nodiscard]] virtual Result<bool> is_in_use(const ProcessObject& process,
                                               controllers::Context& context) = 0;
};

}  // namespace keelson::process
