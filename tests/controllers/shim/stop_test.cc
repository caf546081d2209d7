#include "tests/controllers/shim/fixture.h"

namespace keelson::shim {
namespace {

// A child, a daemon that has left the session and lost its parent and variables, and the shell.
constexpr const char* family =
    "sleep 600 & echo $! >> pids;"
    "(setsid env -i sh -c 'echo $$ >> pids; exec sleep 600' &);"
    "echo $$ >> pids; wait";

TEST_F(Shim, a_stop_reaches_children_and_daemons_without_waiting_for_the_grace) {
  start(launch_of(family));
  const auto tree = await_pids(scratch / "pids", 3);
  ASSERT_EQ(count_alive(tree), 3);
  stop(long_ms);
  EXPECT_EQ(finished().cause, Cause::stopped);
  EXPECT_EQ(count_alive(tree), 0);
}

TEST_F(Shim, what_ignores_sigterm_lives_until_the_grace_is_over) {
  start(launch_of(std::string("trap '' TERM;") + family));
  const auto tree = await_pids(scratch / "pids", 3);
  stop(long_ms);
  await([](const State& now) { return now.phase == Phase::stopping; });
  EXPECT_EQ(count_alive(tree), 3);

  const auto asked = std::chrono::steady_clock::now();
  stop(300);
  EXPECT_EQ(finished().signal, SIGKILL);
  EXPECT_GE(std::chrono::steady_clock::now() - asked, std::chrono::milliseconds(300));
  EXPECT_EQ(count_alive(tree), 0);
}

TEST_F(Shim, a_frozen_program_still_gets_to_clean_up) {
  const State first = start(launch_of("trap 'exit 5' TERM; echo up; while :; do sleep 0.05; done"));
  ASSERT_TRUE(logs("up"));
  send_signal(first.main, SIGSTOP);
  stop(long_ms);
  EXPECT_EQ(finished().exit_code, 5);
}

TEST_F(Shim, a_stop_meant_for_another_run_is_ignored) {
  const State first = start(launch_of("exec sleep 600"));
  must(machine->request(key, {.verb = Verb::stop, .run = 2}));
  // Requests are taken in order, so this one's end shows that the first has been seen.
  const Fd second = must(machine->request(key, {}));
  EXPECT_EQ(read_to_end(second.get()), "");
  kill_and_wait(first.main);
  EXPECT_EQ(finished().cause, Cause::exited);
}

TEST_F(Shim, an_exit_is_recorded_while_leftovers_still_hold_the_log_pipe) {
  start(launch_of("trap '' TERM; sleep 600 & echo $! > pids; exit 4"));
  const State exited = await([](const State& now) { return now.exit_code == 4; });
  EXPECT_EQ(exited.phase, Phase::stopping);
  const auto leftover = await_pids(scratch / "pids", 1);
  EXPECT_EQ(count_alive(leftover), 1);
  stop(0);
  EXPECT_EQ(finished().cause, Cause::exited);
  EXPECT_EQ(count_alive(leftover), 0);
}

TEST_F(Shim, sigterm_to_the_shim_stops_the_tree) {
  send_signal(start(launch_of("exec sleep 600")).shim, SIGTERM);
  EXPECT_EQ(finished().cause, Cause::interrupted);
}

TEST_F(Shim, survivors_of_a_killed_shim_are_found_and_stopped) {
  const State first = start(launch_of(family));
  const auto tree = await_pids(scratch / "pids", 3);
  kill_and_wait(first.shim);
  kill_and_wait(first.main);
  EXPECT_EQ(must(machine->observe(key)).survivors, 2);
  EXPECT_EQ(clear(long_ms).cause, Cause::lost);
  EXPECT_EQ(count_alive(tree), 0);
}

TEST_F(Shim, survivors_that_ignore_sigterm_are_killed_even_without_a_record) {
  const State first = start(launch_of(std::string("trap '' TERM;") + family));
  const auto tree = await_pids(scratch / "pids", 3);
  kill_and_wait(first.shim);
  std::filesystem::remove(machine->directory(key) / state_file);
  EXPECT_TRUE(must(machine->observe(key)).is_abandoned());
  clear(50);
  EXPECT_EQ(count_alive(tree), 0);
}

TEST_F(Shim, a_copy_of_the_directory_has_no_claim_on_its_processes) {
  const State first = start(launch_of("exec sleep 600"));
  const auto copy = must(process::Machine::open({.data_dir = scratch / "copy"}));
  test::write_file(copy->directory(key) / state_file, encode(first));
  EXPECT_EQ(must(copy->observe(key)).survivors, 0);
  must(copy->launch(key, {.clear = true}, {}, std::chrono::minutes(1)));
  EXPECT_TRUE(eventually([&] { return !must(copy->is_supervised(key)); }));
  EXPECT_TRUE(is_alive(first.main));
}

TEST_F(Shim, a_copy_of_the_directory_has_no_claim_on_a_later_run) {
  Launch launch = launch_of("exec sleep 600");
  const auto copy = must(process::Machine::open({.data_dir = scratch / "copy"}));
  const State first = start(launch);
  test::write_file(copy->directory(key) / state_file, encode(first));
  stop(0);
  finished();
  ASSERT_TRUE(eventually([&] { return !is_alive(first.shim); }));
  launch.run = 2;
  const State second = start(launch);

  EXPECT_EQ(must(copy->observe(key)).survivors, 0);
  must(copy->launch(key, {.clear = true}, {}, std::chrono::minutes(1)));
  EXPECT_TRUE(eventually([&] { return !must(copy->is_supervised(key)); }));
  EXPECT_TRUE(is_alive(second.main));
}

// Plain files stand in for the kernel's, since a test has no cgroup of its own.
TEST_F(Shim, joins_its_cgroup_and_kills_through_it) {
  Launch launch = launch_of("trap '' TERM; echo up; exec sleep 600");
  launch.cgroup = scratch / "group";
  test::write_file(scratch / "group/cgroup.procs", "");
  test::write_file(scratch / "group/cgroup.kill", "");
  const State first = start(launch);
  ASSERT_TRUE(logs("up"));
  EXPECT_EQ(test::read_file(scratch / "group/cgroup.procs"), std::to_string(first.main.pid));
  stop(0);
  finished();
  EXPECT_EQ(test::read_file(scratch / "group/cgroup.kill"), "1");
}

TEST_F(Shim, deleting_the_directory_stops_the_run) {
  const State first = start(launch_of("exec sleep 600"));
  must(machine->erase(key));
  EXPECT_TRUE(eventually([&] { return count_alive({first.main, first.shim}) == 0; }));
}

}  // namespace
}  // namespace keelson::shim
