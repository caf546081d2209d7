#include "controllers/shim/program/fencing.h"

#include <algorithm>

namespace keelson::shim {

Fencing::Fencing(const Launch& launch, const Fence& fence)
    : launch_(launch), lease_(fence), guard_(std::in_place, launch, fence) {}

void Fencing::cover(const std::vector<int>& groups) {
  if (!guard_ || guard_->has_died()) guard_.emplace(launch_, lease_.fence());
  std::erase_if(tripwires_, [&](const auto& entry) {
    return std::ranges::find(groups, entry.first) == groups.end();
  });
  for (const int group : groups) {
    if (group > 0) tripwires_.try_emplace(group, group);
  }
}

}  // namespace keelson::shim
