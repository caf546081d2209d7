// controllers/shim/program/lease_watch.h: follows the node's lease, for one fenced run.
#pragma once

#include <cstdint>

#include "controllers/shim/program/system.h"
#include "controllers/shim/protocol.h"

namespace keelson::shim {

class LeaseWatch {
 public:
  explicit LeaseWatch(Fence fence);

  // Becomes readable when the lease that is known ends, and once more when the grace is over.
  [[nodiscard]] int alarm() const { return timer_.get(); }
  // Takes in a renewal, if there was one in time, and sets the alarm again. A lease that was won
  // back after a break does not count: the run may have been started elsewhere meanwhile.
  [[nodiscard]] bool has_run_out();
  [[nodiscard]] Millis time_until_kill() const;
  [[nodiscard]] const Fence& fence() const { return fence_; }

 private:
  void set_alarm(std::int64_t at_ms);  // Zero: never.

  Fence fence_;
  Fd timer_;
};

}  // namespace keelson::shim
