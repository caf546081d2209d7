// controllers/shim/program/fencing.h: all that ties a run to its node's lease and to its shim.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "controllers/shim/program/guard.h"
#include "controllers/shim/program/lease_watch.h"

namespace keelson::shim {

// Destroying it lifts the fence.
class Fencing {
 public:
  // `launch` must outlive it. Throws if the guard cannot be started.
  Fencing(const Launch& launch, const Fence& fence);

  // Ties these process groups, and no others, to the shim, and replaces a guard that has died.
  // Throws if it cannot, and the run must then be killed.
  void cover(const std::vector<int>& groups);

  [[nodiscard]] LeaseWatch& lease() { return lease_; }
  // Both are negative while there is no guard.
  [[nodiscard]] int guard_pid() const { return guard_ ? guard_->pid() : -1; }
  [[nodiscard]] int guard_tie() const { return guard_ ? guard_->tie() : -1; }

 private:
  const Launch& launch_;
  LeaseWatch lease_;
  std::optional<Guard> guard_;
  std::map<int, Tripwire> tripwires_;
};

}  // namespace keelson::shim
