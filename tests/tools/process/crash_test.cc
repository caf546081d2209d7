#include <algorithm>
#include <csignal>

#include "tests/tools/process/fixture.h"

namespace keelson::process {
namespace {

// Notes in `overlaps` any process of an earlier run that is alive when this one starts.
constexpr const char* tree_script =
    "for old in $(cat pids); do grep -qs 'State:.[^Z]' /proc/$old/status && echo $old >> overlaps;"
    "done; trap '' TERM; (setsid sh -c 'echo $$ >> pids; exec sleep 600' &); trap - TERM;"
    "echo $$ >> pids; exec sleep 600";
const Json short_grace = {{"terminationGracePeriodSeconds", 1}};

TEST_F(Served, output_and_exit_status_are_kept_while_the_server_is_down) {
  declare("job", "until [ -e go ]; do sleep 0.02; done; echo last words; exit 9",
          {{"restartPolicy", "Never"}});
  ready("job");
  plane.stop(SIGKILL);
  test::write_file(scratch / "go", "");
  ASSERT_TRUE(eventually([&] { return state("job").phase == shim::Phase::finished; }));
  plane.start();
  EXPECT_EQ(in_phase("job", Phase::failed).status.exit_code, 9);
  EXPECT_TRUE(logs("job", "last words\n"));
}

// hashicorp/nomad#17960
TEST_F(Served, a_stranger_with_the_saved_pid_is_neither_adopted_nor_signalled) {
  declare("web", "exec sleep 600");
  ready("web");
  plane.stop(SIGKILL);
  shim::State record = state("web");
  kill_and_wait(record.shim);
  kill_and_wait(record.main);
  test::Child stranger({{"sleep", "600"}});
  record.main = record.shim = {stranger.pid(), record.main.start_ticks - 1};
  test::write_file(state_path("web"), encode(record));
  plane.start();
  const ProcessObject replaced = ready_after_restart("web");
  EXPECT_NE(replaced.status.pid, stranger.pid());
  EXPECT_EQ(replaced.status.last_exit->reason, "Lost");
  EXPECT_TRUE(stranger.running());
}

TEST_F(Served, a_reboot_is_told_apart_even_if_pid_and_start_time_match) {
  declare("web", "exec sleep 600");
  ready("web");
  plane.stop(SIGKILL);
  shim::State record = state("web");
  kill_and_wait(record.shim);
  kill_and_wait(record.main);
  test::Child stranger({{"sleep", "600"}});
  record.main = identity_of(stranger.pid());
  record.boot_id = "an earlier boot";
  test::write_file(state_path("web"), encode(record));
  plane.start();
  EXPECT_EQ(ready_after_restart("web").status.last_exit->reason, "Rebooted");
  EXPECT_TRUE(stranger.running());
}

// hashicorp/nomad#5593
TEST_F(Served, an_adopted_tree_is_gone_before_it_is_replaced_or_reported_deleted) {
  declare("web", tree_script, short_grace);
  const auto first = await_pids(scratch / "pids", 2);
  plane.stop(SIGKILL);
  plane.start();
  declare("web", std::string(": changed;") + tree_script, short_grace);
  const auto both = await_pids(scratch / "pids", 4);
  EXPECT_EQ(count_alive(first), 0);
  EXPECT_THAT(lines_in(scratch / "overlaps"), testing::IsEmpty());

  plane.stop(SIGKILL);
  plane.start();
  EXPECT_EQ(count_alive(both), 2);
  must(processes().remove("web"));
  ASSERT_TRUE(goes("web"));
  EXPECT_EQ(count_alive(both), 0);
  EXPECT_FALSE(exists(state_path("web").parent_path()));
}

TEST_F(Served, a_killed_shim_leaves_no_second_copy) {
  declare("web", tree_script, short_grace);
  const auto first = await_pids(scratch / "pids", 2);
  ready("web");
  kill_and_wait(state("web").shim);
  EXPECT_EQ(ready_after_restart("web").status.last_exit->reason, "Lost");
  EXPECT_EQ(count_alive(await_pids(scratch / "pids", 4)), 2);
  EXPECT_THAT(lines_in(scratch / "overlaps"), testing::IsEmpty());
}

TEST_F(Served, a_restore_keeps_the_processes_that_it_knows_and_stops_the_rest) {
  declare("known", "exec sleep 600");
  declare("restarted", "exec sleep 600");
  const auto known = identity_of(ready("known").status.pid);
  const auto in_backup = identity_of(ready("restarted").status.pid);
  test::run_ok(plane.keelson({"backup", scratch / "backup"}));
  kill_and_wait(in_backup);
  const int restarted = ready_after_restart("restarted").status.pid;
  declare("unknown", "echo evidence; exec sleep 600");
  const auto unknown = identity_of(ready("unknown").status.pid);
  ASSERT_TRUE(logs("unknown", "evidence"));

  plane.stop(SIGKILL);
  test::run_ok(plane.keelson({"restore", scratch / "backup", "--replace"}));
  plane.start();
  EXPECT_TRUE(eventually([&] { return !shim::is_alive(unknown); }));
  EXPECT_EQ(ready_after_restart("restarted").status.pid, restarted);
  EXPECT_EQ(ready("known").status.pid, known.pid);
  EXPECT_TRUE(shim::is_alive(known));
  EXPECT_FALSE(must(processes().get("unknown")));
  EXPECT_TRUE(exists(state_path("unknown").parent_path() / "logs/main"));
}

TEST_F(Served, an_older_copy_of_the_records_put_back_over_them_misleads_nobody) {
  declare("web", "exec sleep 600");
  const auto first = identity_of(ready("web").status.pid);
  test::run_ok({{"cp", "-a", plane.data_dir() / "processes", scratch / "copy"}});
  kill_and_wait(first);
  const auto second = identity_of(ready_after_restart("web").status.pid);
  plane.stop(SIGKILL);
  test::run_ok({{"cp", "-aT", scratch / "copy", plane.data_dir() / "processes"}});
  plane.start();
  EXPECT_TRUE(eventually([&] { return state("web").main == second; }));
  await("web", [&](const ProcessObject& now) { return now.status.pid == second.pid; });
  must(processes().remove("web"));
  EXPECT_TRUE(goes("web"));
  EXPECT_FALSE(shim::is_alive(second));
}

TEST_F(Served, five_hundred_start_once_each_over_two_kills_of_the_server_and_stop) {
  constexpr size_t count = 500;
  std::string manifests;
  for (size_t i = 0; i < count; ++i) {
    manifests += manifest(fmt::format("p{}", i), "echo $$ >> pids; exec sleep 600") + "\n";
  }
  plane.apply(manifests);
  ASSERT_TRUE(eventually([&] { return !lines_in(scratch / "pids").empty(); }));
  plane.stop(SIGKILL);  // While they are starting.
  plane.start();
  constexpr std::chrono::minutes patience(5);
  ASSERT_TRUE(eventually([&] { return lines_in(scratch / "pids").size() >= count; }, patience));
  const auto started = await_pids(scratch / "pids", count);
  plane.stop(SIGKILL);
  plane.start();

  std::vector<shim::Identity> reported;
  reported.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    reported.push_back(identity_of(ready(fmt::format("p{}", i)).status.pid));
  }
  EXPECT_TRUE(std::ranges::is_permutation(reported, started));
  EXPECT_EQ(count_alive(started), count);
  test::run_ok(plane.keelson({"delete", "processes", "--all"}));
  EXPECT_EQ(count_alive(started), 0);
  EXPECT_EQ(lines_in(scratch / "pids").size(), count);
  EXPECT_THAT(plane.child().err(), testing::Not(HasSubstr("has no owner")));
}

}  // namespace
}  // namespace keelson::process
