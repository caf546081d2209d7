#include "controllers/set/plan.h"

#include "controllers/set/draft.h"

namespace keelson::set {

void plan_set(const SetObject& set, const Measured& measured, SetPlan& plan) {
  // A replica's name must fit a DNS label, and the set's a label's value.
  constexpr size_t longest_set_name = 59;
  Draft draft(set, measured, plan);
  report_replicas(draft);
  if (set.metadata.name.size() > longest_set_name) {
    draft.say("NameTooLong", fmt::format("a set's name may have {} characters", longest_set_name));
  } else {
    plan.parallel([&] { plan_upkeep(draft); });
    report_drain(draft);
    if (plan.steps().empty()) {
      plan_change(draft);
    } else {
      draft.say("Progressing", "its replicas are being changed");
    }
  }
  report_readiness(draft);
}

}  // namespace keelson::set
