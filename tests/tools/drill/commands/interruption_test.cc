#include <csignal>

#include "tests/support/process/pids.h"
#include "tests/tools/drill/commands/fixture.h"

namespace keelson::test {
namespace {

// By the time of its last step, it has a frozen server, an orphaned shim, a program that ignores
// SIGTERM, and a daemon in a session of its own.
constexpr std::string_view stubborn_drill = R"yaml(
start:
  objects:
    - apiVersion: keelson.dev/v1
      kind: Process
      metadata: {name: stubborn}
      spec:
        command: [sh, -c, "trap '' TERM HUP; (setsid sleep 601 &); exec sleep 600"]
load: {}
steps:
  - expect: running.exists(p, p.command == "sleep 601")
  - kill: {for: 0s}
  - freeze
  - run: [mkdir, -p, $(drill.shared)/locked/inside]
  - run: [chmod, "500", $(drill.shared)/locked]
  - run: [echo, all set]
  - sleep: 10m
)yaml";

class Interruption : public DrillCommand {
 protected:
  void SetUp() override {
    child_.emplace(command_for(stubborn_drill, {"--json", "report.json"}));
    ASSERT_TRUE(child_->prints("all set")) << child_->out() << child_->err();
    processes_ = shim::with_descendants({identity_of(child_->pid())});
    // The drill, its janitor, two keepers, the server, the shim and the two programs.
    ASSERT_GE(count_alive(processes_), 8);
    ASSERT_FALSE(std::filesystem::is_empty(labs()));
  }

  [[nodiscard]] bool all_gone() const {
    return count_alive(processes_) == 0 && std::filesystem::is_empty(labs());
  }

  std::optional<Child> child_;
  std::vector<shim::Identity> processes_;
};

TEST_F(Interruption, after_ctrl_c_all_is_gone_by_the_time_that_the_drill_has_ended) {
  ::kill(-child_->pid(), SIGINT);
  EXPECT_EQ(child_->wait(), 128 + SIGINT);
  EXPECT_TRUE(all_gone());
  EXPECT_THAT(read_file(scratch / "report.json"), testing::HasSubstr("interrupted"));
}

TEST_F(Interruption, kill_9_of_its_whole_group_leaves_nothing) {
  ::kill(-child_->pid(), SIGKILL);
  EXPECT_EQ(child_->wait(), 128 + SIGKILL);
  EXPECT_TRUE(eventually([&] { return all_gone(); }));
}

TEST_F(Interruption, what_a_dead_machine_left_is_removed_by_the_next_drill) {
  const std::string_view brief = "actors: [{name: server, start: false}]\nexpect: true";
  EXPECT_THAT(drill(brief), Passes());
  EXPECT_FALSE(std::filesystem::is_empty(labs())) << "a lab in use must stay";

  for (const shim::Identity& each : processes_) shim::send_signal(each, SIGSTOP);
  for (const shim::Identity& each : processes_) shim::send_signal(each, SIGKILL);
  ASSERT_TRUE(eventually([&] { return count_alive(processes_) == 0; }));
  ASSERT_FALSE(std::filesystem::is_empty(labs()));
  EXPECT_THAT(drill(brief), Passes());
  EXPECT_TRUE(all_gone());
}

using Keeping = DrillCommand;

TEST_F(Keeping, only_a_failed_round_is_kept_and_later_drills_leave_it) {
  EXPECT_THAT(drill("expect: {that: false, within: 0s}", {"--keep"}), FailsWith("are kept in"));
  EXPECT_THAT(drill("expect: true", {"--keep"}), Passes());
  const std::vector<std::filesystem::path> kept(std::filesystem::directory_iterator(labs()), {});
  ASSERT_EQ(kept.size(), 1);
  EXPECT_TRUE(exists(kept[0] / "actors/server/log"));
  EXPECT_TRUE(exists(kept[0] / "actors/server/data/store"));
  remove_all(kept[0]);
}

}  // namespace
}  // namespace keelson::test
