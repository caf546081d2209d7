#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <thread>

#include "tests/controllers/shim/fixture.h"

namespace keelson::shim {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST_F(Shim, records_the_exit_code_and_both_outputs_in_order) {
  start(launch_of("echo one; echo two >&2; echo three; exit 7"));
  const State last = finished();
  EXPECT_EQ(last.cause, Cause::exited);
  EXPECT_EQ(last.exit_code, 7);
  EXPECT_EQ(log(), "one\ntwo\nthree\n");
}

TEST_F(Shim, records_the_signal_that_killed_the_program) {
  kill_and_wait(start(launch_of("exec sleep 600")).main);
  EXPECT_EQ(finished().signal, SIGKILL);
  EXPECT_EQ(state().exit_code, 128 + SIGKILL);
}

TEST_F(Shim, records_why_a_program_did_not_start_and_uses_no_shell) {
  Launch launch = launch_of("");
  const auto path = test::write_file(scratch / "no-interpreter", "touch ran\n");
  std::filesystem::permissions(path, std::filesystem::perms::owner_all);
  launch.main.command = {path};
  start(launch);
  EXPECT_EQ(finished().cause, Cause::start_failed);
  EXPECT_THAT(state().message, HasSubstr("Exec format error"));
  EXPECT_FALSE(exists(scratch / "ran"));
}

TEST_F(Shim, a_run_starts_once_however_often_it_is_launched) {
  const Launch launch = launch_of("echo $$ >> pids; exec sleep 600");
  {
    std::vector<std::jthread> racers(8);
    for (std::jthread& racer : racers) {
      racer = std::jthread(
          [&] { EXPECT_TRUE(machine->launch(key, launch, {}, std::chrono::minutes(1))); });
    }
  }
  kill_and_wait(await_pids(scratch / "pids", 1).front());
  const State last = finished();
  EXPECT_EQ(start(launch).shim, last.shim);
  EXPECT_EQ(lines_in(scratch / "pids").size(), 1);
}

TEST_F(Shim, the_program_inherits_no_descriptor_variable_or_signal_setting) {
  const Fd leaked(::open("/dev/null", O_RDONLY));
  const auto before = std::signal(SIGHUP, SIG_IGN);
  Launch launch = launch_of("");
  launch.main.command = {"sleep", "600"};
  const std::string proc = "/proc/" + std::to_string(start(launch).main.pid);
  std::signal(SIGHUP, before);

  // The loader opens files of its own for a moment.
  EXPECT_TRUE(eventually([&] { return numbered_entries(proc + "/fd").size() == 3; }));
  EXPECT_EQ(read_path(proc + "/environ"), launch.main.environment.front() + '\0');
  EXPECT_THAT(*read_path(proc + "/status"), HasSubstr("SigBlk:\t0000000000000000"));
  EXPECT_THAT(*read_path(proc + "/status"), HasSubstr("SigIgn:\t0000000000000000"));
}

TEST_F(Shim, applies_limits) {
  Launch launch = launch_of("ulimit -Sn; ulimit -Hn");
  launch.limits = {{RLIMIT_NOFILE, 77}};
  start(launch);
  finished();
  EXPECT_EQ(log(), "77\n77\n");
}

TEST_F(Shim, does_not_pass_on_the_servers_raised_limit_on_open_files) {
  rlimit limit{};
  ASSERT_EQ(::getrlimit(RLIMIT_NOFILE, &limit), 0);
  limit.rlim_cur = limit.rlim_max;
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &limit), 0);
  start(launch_of("ulimit -Sn"));
  finished();
  EXPECT_EQ(std::stoul(log()), std::min<rlim_t>(limit.rlim_max, 1024));
}

TEST_F(Shim, leaves_no_zombie_to_a_server_that_inherits_orphans) {
  ASSERT_EQ(::prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
  const State first = start(launch_of("true"));
  ASSERT_EQ(::prctl(PR_SET_CHILD_SUBREAPER, 0), 0);
  finished();
  must(machine->erase(key));
  EXPECT_NE(identify(first.shim.pid), first.shim);
}

TEST_F(Shim, runs_as_another_user_or_not_at_all) {
  Launch launch = launch_of("id -u; id -G > /dev/stdout");
  launch.main.working_directory = "/";
  launch.user = {.uid = 54321, .gid = 54322, .groups = {54323}};
  start(launch);
  const bool is_root = ::geteuid() == 0;
  EXPECT_EQ(finished().cause, is_root ? Cause::exited : Cause::start_failed);
  EXPECT_EQ(log(), is_root ? "54321\n54322 54323\n" : "");
}

TEST_F(Shim, sidecars_start_first_are_restarted_and_stop_last) {
  Launch launch = launch_of(
      "trap 'sleep 0.3; echo main >> order; exit' TERM; echo up; while :; do sleep 0.05; done");
  launch.sidecars = {
      script("trap 'echo helper >> order; exit' TERM; echo hello; echo $$ >> pids;"
             "while :; do sleep 0.05; done",
             "helper")};
  const Identity main = start(launch).main;
  kill_and_wait(await_pids(scratch / "pids", 1).front());
  EXPECT_EQ(count_alive(await_pids(scratch / "pids", 2)), 1);
  EXPECT_TRUE(is_alive(main));
  ASSERT_TRUE(logs("up"));
  stop(long_ms);
  finished();
  EXPECT_THAT(lines_in(scratch / "order"), ElementsAre("main", "helper"));
  EXPECT_THAT(log("helper"), testing::StartsWith("hello\n"));
}

TEST_F(Shim, is_not_ready_while_a_sidecar_is_down) {
  Launch launch = launch_of("exec sleep 600");
  launch.sidecars = {script("exit 3", "helper")};
  start(launch);
  EXPECT_EQ(await([](const State& now) { return !now.ready; }).message,
            "sidecar helper exited with 3");
}

TEST_F(Shim, needs_only_libc_and_under_a_mebibyte_of_private_memory) {
  const State first = start(launch_of("seq 200000; echo end; exec sleep 600"));
  ASSERT_TRUE(logs("end"));
  const std::string proc = "/proc/" + std::to_string(first.shim.pid);
  int private_kib = 0;
  for (const std::string& line : lines_in(proc + "/smaps_rollup")) {
    if (line.starts_with("Private_")) private_kib += std::stoi(line.substr(line.find(' ')));
  }
  EXPECT_GT(private_kib, 0);
  EXPECT_LT(private_kib, 1024);
  for (const std::string& line : lines_in(proc + "/maps")) {
    if (line.find(".so") != std::string::npos) {
      EXPECT_THAT(line, testing::AnyOf(HasSubstr("/libc.so"), HasSubstr("/ld-")));
    }
  }
}

}  // namespace
}  // namespace keelson::shim
