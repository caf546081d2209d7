#include "controllers/process/plan.h"

#include <gmock/gmock.h>

namespace keelson::process {
namespace {

using std::chrono::seconds;

class ProcessPlans : public testing::Test {
 protected:
  ProcessPlans() {
    process.metadata.ns = "default";
    process.metadata.uid = "uid";
  }

  process::Run& running() {
    measured.seen = {.has_directory = true, .supervised = true, .run = process::Run{}};
    process::Run& run = *measured.seen.run;
    run.state = {.run = 4, .main = {.pid = 99}, .phase = shim::Phase::running, .ready = true};
    run.notes = {.uid = "uid", .spec_hash = "hash"};
    return run;
  }
  process::Run& ended(shim::Cause cause, int code) {
    process::Run& run = running();
    measured.seen.supervised = false;
    run.state.phase = shim::Phase::finished;
    run.state.cause = cause;
    run.state.exit_code = code;
    run.state.finished_unix_ms = 1'000'000;
    return run;
  }

  const ProcessPlan& decide() {
    object = controllers::encode(process);
    plan.emplace(object, process, now);
    plan_process(process, measured, *plan);
    return *plan;
  }
  // The plan's action, if it has one of this type and no other.
  template <typename Step>
  const Step* only() {
    const auto& steps = decide().steps();
    if (steps.size() != 1) return nullptr;
    return std::get_if<Step>(std::any_cast<Action>(&steps.front().action));
  }
  [[nodiscard]] std::string reason() const { return plan->conditions().at(0).reason; }

  ProcessObject process{"web", {.command = {"sleep", "9"}}};
  Measured measured{.spec_hash = "hash"};
  Time now = from_unix_millis(1'000'000);
  controllers::Object object;
  std::optional<ProcessPlan> plan;
};

TEST_F(ProcessPlans, the_right_run_needs_no_step_and_no_timer) {
  running();
  EXPECT_TRUE(decide().steps().empty());
  EXPECT_FALSE(plan->delay());
  EXPECT_EQ(plan->status.pid, 99);
}

TEST_F(ProcessPlans, restart_policies_decide_by_how_the_run_ended) {
  using enum shim::Cause;
  using enum RestartPolicy;
  const struct {
    RestartPolicy policy;
    shim::Cause cause;
    int code;
    Phase phase;
  } cases[] = {{always, exited, 0, Phase::restarting},
               {on_failure, exited, 0, Phase::succeeded},
               {on_failure, exited, 1, Phase::restarting},
               {on_failure, unhealthy, 0, Phase::restarting},
               {on_failure, interrupted, 0, Phase::restarting},
               {on_failure, rebooted, -1, Phase::restarting},
               {never, exited, 0, Phase::succeeded},
               {never, exited, 1, Phase::failed},
               {never, lost, -1, Phase::failed},
               {never, rebooted, -1, Phase::failed}};
  for (const auto& one : cases) {
    SCOPED_TRACE(&one - cases);
    process.spec.restart_policy = one.policy;
    ended(one.cause, one.code);
    EXPECT_EQ(only<StartRun>() != nullptr, one.phase == Phase::restarting);
    EXPECT_EQ(plan->status.phase, one.phase);
    EXPECT_EQ(plan->status.exit_code.value_or(-1), one.code);
  }
}

TEST_F(ProcessPlans, backoff_doubles_from_the_second_restart_up_to_five_minutes) {
  for (const auto& [quick, wait] : {std::pair{1, 1}, {2, 2}, {5, 16}, {1000, 300}}) {
    ended(shim::Cause::exited, 1).notes.quick_restarts = quick;
    EXPECT_TRUE(decide().steps().empty());
    EXPECT_EQ(plan->delay(), seconds(wait));
    EXPECT_EQ(reason(), "BackOff");
  }
  now += seconds(300);
  ASSERT_TRUE(only<StartRun>());
  EXPECT_EQ(only<StartRun>()->run, 5);
  EXPECT_EQ(only<StartRun>()->notes.quick_restarts, 1001);
}

TEST_F(ProcessPlans, a_steady_run_a_reboot_or_a_clock_set_back_ends_the_backoff) {
  ended(shim::Cause::exited, 1).notes.quick_restarts = 9;
  measured.seen.run->state.ran_ms = 30'000;
  EXPECT_TRUE(only<StartRun>());
  ended(shim::Cause::rebooted, -1).notes.quick_restarts = 9;
  EXPECT_TRUE(only<StartRun>());
  ended(shim::Cause::exited, 1).notes.quick_restarts = 9;
  now = Time(seconds(1));
  EXPECT_TRUE(only<StartRun>());
}

TEST_F(ProcessPlans, a_changed_spec_stops_the_old_run_and_only_then_starts) {
  process.spec.restart_policy = RestartPolicy::never;
  running().notes.spec_hash = "old";
  ASSERT_TRUE(only<StopRun>());
  EXPECT_TRUE(plan->steps().front().is_destructive);
  measured.seen.run->state.phase = shim::Phase::stopping;
  EXPECT_TRUE(decide().steps().empty());
  ended(shim::Cause::exited, 0).notes.spec_hash = "old";
  EXPECT_TRUE(only<StartRun>());
}

TEST_F(ProcessPlans, the_run_of_an_earlier_object_of_the_same_name_is_not_adopted) {
  running().notes.uid = "earlier";
  EXPECT_TRUE(only<StopRun>());
  EXPECT_EQ(plan->status.pid, 0);
}

TEST_F(ProcessPlans, a_run_is_not_stopped_for_a_spec_that_cannot_start) {
  running().notes.spec_hash = "old";
  measured.recipe = obstacle("ProgramNotFound", "no such program");
  EXPECT_TRUE(decide().steps().at(0).obstacle);
  EXPECT_EQ(reason(), "ProgramNotFound");
  EXPECT_EQ(plan->status.phase, Phase::running);
}

TEST_F(ProcessPlans, a_job_that_ran_is_not_run_again_on_a_machine_with_no_record_of_it) {
  process.spec.restart_policy = RestartPolicy::never;
  process.status = {.phase = Phase::succeeded, .last_exit = Exit{"Completed"}, .spec_hash = "hash"};
  EXPECT_TRUE(decide().steps().empty());
  EXPECT_EQ(plan->status.phase, Phase::succeeded);
  process.status = {.phase = Phase::running, .pid = 99, .spec_hash = "hash"};
  EXPECT_TRUE(decide().steps().empty());
  EXPECT_EQ(reason(), "Lost");
}

TEST_F(ProcessPlans, a_deleted_object_is_held_until_nothing_of_it_runs) {
  process.metadata.deleted = now;
  running();
  EXPECT_TRUE(only<StopRun>());
  EXPECT_FALSE(plan->is_released());
  ended(shim::Cause::stopped, 143);
  measured.seen.survivors = 1;
  EXPECT_TRUE(only<ClearRun>());
  EXPECT_FALSE(plan->is_released());
  measured.seen.survivors = 0;
  EXPECT_TRUE(only<EraseRecords>());
  EXPECT_TRUE(plan->is_released());
}

TEST_F(ProcessPlans, a_shorter_grace_period_hurries_a_stop) {
  process::Run& run = running();
  run.state.phase = shim::Phase::stopping;
  run.state.grace_ms = 30'000;
  EXPECT_TRUE(decide().steps().empty());
  process.spec.termination_grace_period = seconds(1);
  EXPECT_TRUE(only<StopRun>());
}

TEST(SpecHash, changes_only_with_what_a_run_depends_on) {
  Process::Spec spec{.command = {"sleep", "9"}};
  // If this changes, an upgrade restarts every running program.
  EXPECT_EQ(spec_hash(spec), "f2f70f8cb4669336");
  spec.restart_policy = RestartPolicy::never;
  spec.termination_grace_period = seconds(1);
  EXPECT_EQ(spec_hash(spec), "f2f70f8cb4669336");
  spec.env = {{"A", "b"}};
  EXPECT_NE(spec_hash(spec), "f2f70f8cb4669336");
}

}  // namespace
}  // namespace keelson::process
