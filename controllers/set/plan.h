// controllers/set/plan.h: decides what to do about one ProcessSet. Pure.
//
// Every change of a replica's phase is on its volume's disk before the hook that it announces is
// run, so a crash or a restore at any point leaves a phase from which the same decision follows.
#pragma once
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "controllers/runtime/plan.h"
#include "controllers/set/hook_runner.h"
#include "controllers/set/replica.h"

namespace keelson::set {

struct Measured {
  // In order: each ordinal below the count, and each above it that has an object.
  std::vector<Replica> replicas;
  std::vector<std::string> misnamed;         // Volumes with the set's label, and no replica's name.
  std::map<std::string, std::string> hosts;  // By node.
  std::optional<Attempt> attempt;
  // Signs requests to volumes. It changes whenever the store may have gone back in time, so a
  // status that echoes it is what the disk says now.
  std::string author;
};

struct StartJob {
  Key set;
  Job job;
};
struct CancelJob {
  Key set;
};
using Action = std::variant<StartJob, CancelJob>;
using SetPlan = controllers::PlanFor<ProcessSet, Action>;

void plan_set(const SetObject& set, const Measured& measured, SetPlan& plan);

}  // namespace keelson::set
