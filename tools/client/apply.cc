// `keelson plan` and `keelson apply`.
#include <utility>

#include "tools/client/actions.h"
#include "tools/client/output.h"
#include "tools/client/plan.h"

namespace keelson::cli {
namespace {

void print_outcomes(const Session& session, const Changes& changes, const std::string& output) {
  Json objects = Json::array();
  for (const Change& change : changes) {
    if (output.empty()) {
      print(fmt::format("{} {}\n", session.describe(change.object()), change.outcome()));
    } else {
      objects.push_back(change.summary());
    }
  }
  if (!output.empty()) print(to_document({{"objects", std::move(objects)}}, output));
}

}  // namespace

Result<int> run_plan(const PlanFlags& flags) {
  KEELSON_LET(session, Session::open(flags.target));
  const Result<Plan> plan = gather_changes(session, flags).and_then([&](Changes changes) {
    return make_plan(session, std::move(changes));
  });
  if (!plan && plan.error().code != Code::invalid_object) return fail(plan.error());
  if (!plan) {
    fmt::print(stderr, "keelson: the plan cannot succeed:\n{}\n", plan.error().message);
    return plan_cannot_succeed;
  }
  print(flags.output.empty() ? plan_text(session, *plan)
                             : to_document(plan_json(*plan), flags.output));
  if (plan->blocked_steps() > 0) {
    if (!flags.out.empty()) note("The plan was not saved.");
    return plan_cannot_succeed;
  }
  if (!flags.out.empty()) {
    KEELSON_TRY(save_plan(*plan, flags.out));
    note(fmt::format("Saved. To do exactly this: keelson apply --plan {}", flags.out));
  }
  return plan->has_changes() ? plan_has_changes : 0;
}

Result<int> run_apply(const ApplyFlags& flags) {
  const bool saved = !flags.plan.empty();
  if (!saved && flags.inputs.paths.empty()) {
    return fail(Code::invalid_argument, "apply what? Give -f FILE, -f FOLDER, -f - or --plan FILE");
  }
  KEELSON_LET(session, Session::open(flags.target));
  KEELSON_LET(changes,
              saved ? load_current_plan(session, flags.plan) : gather_changes(session, flags));
  KEELSON_TRY(commit_changes(session, changes, {.as_read = saved}));
  print_outcomes(session, changes, flags.output);
  if (!flags.wait) return 0;

  std::vector<Awaited> awaited;
  awaited.reserve(changes.size());
  for (const Change& change : changes) {
    awaited.push_back(
        {change.object(), std::string(resource::uid_of(change.result)), change.prunes()});
  }
  KEELSON_TRY(flush_output());
  KEELSON_TRY(wait_for(session, awaited, flags.timeout));
  return 0;
}

}  // namespace keelson::cli
