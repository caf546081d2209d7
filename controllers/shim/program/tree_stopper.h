// controllers/shim/program/tree_stopper.h: stops everything below the shim.
//
// The shim is a subreaper, so whatever a program starts stays its descendant, daemons included.
// Each process is sent SIGTERM once, and SIGKILL when the grace period is over.
#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "controllers/shim/program/system.h"

namespace keelson::shim {

class TreeStopper {
 public:
  explicit TreeStopper(std::string cgroup) : cgroup_(std::move(cgroup)) {}

  // Starts the grace period. A later call can only shorten it.
  void kill_after(Millis grace);

  // Signals whoever is due. The children named in `spared`, and all below them, get no SIGTERM yet.
  // Call it again whenever a child has ended, and at `next_step`.
  // The child `guard` is no part of the tree.
  void step(const std::vector<int>& spared, int guard);
  [[nodiscard]] Clock::time_point next_step() const { return next_step_; }

 private:
  std::string cgroup_;
  Clock::time_point kill_at_ = never;
  Clock::time_point next_step_ = never;
  std::set<std::pair<int, std::int64_t>> told_;
};

}  // namespace keelson::shim
