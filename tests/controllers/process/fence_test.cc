// The real controller and shim, with a leader that grants everything.
#include <gtest/gtest.h>

#include <atomic>
#include <csignal>

#include "controllers/process/machine.h"
#include "controllers/testkit/testbed.h"
#include "tests/support/check.h"
#include "tests/support/scratch.h"

namespace keelson::process {
namespace {

class Fences : public testing::Test {
 protected:
  void SetUp() override {
    const auto link = [this](const node::Message& message, auto, const auto&) {
      if (message.report) {
        is_reported_fenced = !message.report->holds.empty() && message.report->holds[0].fenced;
        ++reports;
      }
      return Result<node::Answer>(node::Answer{
          .token = 1, .renew_ms = 20, .lease_ms = 300'000, .grace_ms = 1000, .fences = true});
    };
    const auto make = [this, link] {
      const auto processes = test::must(Processes::open({.data_dir = scratch / "data",
                                                         .public_dir = scratch / "public",
                                                         .node_name = "a",
                                                         .link = link}));
      machine = processes->machine();
      return controllers::Controllers{processes->controller()};
    };
    bed = test::must(controllers::Testbed::open({.controllers = make}));
    test::must(bed->objects<Process>().create(ProcessObject("web", {.command = {"sleep", "300"}})));
    ASSERT_TRUE(bed->client().patch({controllers::type_of<Process>(), "default", "web"},
                                    {{"status", {{"node", "a"}}}}, resource::Subresource::status));
  }
  void TearDown() override {
    if (shim_pid > 0) ::kill(shim_pid, SIGCONT);
    test::must(bed->objects<Process>().remove("web"));
    EXPECT_TRUE(run_until([&] { return !test::must(bed->objects<Process>().get("web")); }));
  }

  bool run_until(const std::function<bool()>& holds) {
    return test::eventually([&] {
      test::must(bed->run_for(std::chrono::milliseconds(100)));
      return holds();
    });
  }
  void pin(const std::string& node) {
    test::must(
        bed->objects<Process>().update("web", [&](ProcessObject& now) { now.spec.node = node; }));
    test::must(bed->run_for({}));
  }
  bool is_stored_fenced() {
    return test::must(bed->objects<Process>().get("web")).value().status.fenced;
  }
  bool is_counted_on() {
    const int later = reports + 3;
    EXPECT_TRUE(run_until([&] { return reports >= later; }));
    return is_reported_fenced || is_stored_fenced();
  }
  [[nodiscard]] shim::State shim_state() const {
    return test::must(machine->glance({"default", "web"})).run.value().state;
  }

  test::ScratchDir scratch;
  std::atomic<int> reports = 0;
  std::atomic<bool> is_reported_fenced = false;
  int shim_pid = 0;
  std::shared_ptr<Machine> machine;
  std::unique_ptr<controllers::Testbed> bed;
};

TEST_F(Fences, one_that_a_shim_may_yet_lift_is_not_counted_on) {
  ASSERT_TRUE(run_until(
      [&] { return test::must(bed->objects<Process>().get("web")).value().is(ready_condition); }));
  ASSERT_TRUE(run_until([&] { return is_reported_fenced && is_stored_fenced(); }));
  const shim::State first = shim_state();
  shim_pid = first.shim.pid;
  ASSERT_GT(shim_pid, 0);
  ASSERT_EQ(::kill(shim_pid, SIGSTOP), 0);
  pin("a");
  pin("");
  EXPECT_FALSE(is_counted_on());
  test::must(bed->restart());
  EXPECT_FALSE(is_counted_on());

  ::kill(shim_pid, SIGCONT);
  EXPECT_TRUE(
      run_until([&] { return is_reported_fenced && is_stored_fenced() && shim_state().fenced; }));
  EXPECT_EQ(shim_state().main.pid, first.main.pid);
}

}  // namespace
}  // namespace keelson::process
