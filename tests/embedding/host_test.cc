// The library is a guest in its host's process.
#include <gmock/gmock.h>
#include <spdlog/sinks/ringbuffer_sink.h>
#include <spdlog/spdlog.h>
#include <sys/wait.h>

#include <csignal>

#include "controllers/plane/control_plane.h"
#include "tests/support/check.h"
#include "tests/support/scratch.h"

namespace keelson::test {
namespace {

using resource::Json;
using resource::member;

const resource::Type process_type{"keelson.dev", "v1", "processes"};

// Runs a program to its end, and then deletes it.
void run_process(ControlPlane& plane, const std::string& script) {
  const resource::Ref job{process_type, "default", "job"};
  const Json spec = {{"command", {"sh", "-c", script}}, {"restartPolicy", "Never"}};
  ASSERT_TRUE(plane.client().create(
      process_type, {{"metadata", {{"name", job.name}, {"namespace", job.ns}}}, {"spec", spec}}));
  EXPECT_TRUE(eventually(
      [&] { return member(plane.client().get(job).value(), "status", "phase") == "Succeeded"; }));
  ASSERT_TRUE(plane.client().remove(job));
  EXPECT_TRUE(eventually([&] { return !plane.client().find(job).value(); }));
}

// For each signal, its handler and whether this thread blocks it.
std::map<int, std::pair<void (*)(int), bool>> signal_settings() {
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  std::map<int, std::pair<void (*)(int), bool>> settings;
  for (int signal = 1; signal <= SIGRTMAX; ++signal) {
    struct sigaction action{};
    if (sigaction(signal, nullptr, &action) != 0) continue;  // The C library's own.
    settings[signal] = {action.sa_handler, sigismember(&blocked, signal) == 1};
  }
  return settings;
}

TEST(Host, keeps_its_signals_and_its_own_children) {
  const pid_t child = fork();
  if (child == 0) _exit(42);
  const auto before = signal_settings();
  const ScratchDir scratch;
  {
    const auto plane =
        must(ControlPlane::open({.data_dir = scratch.path(), .listen = "127.0.0.1:0"}));
    run_process(*plane, "true");
    EXPECT_EQ(signal_settings(), before);
  }
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(WEXITSTATUS(status), 42);
}

TEST(Host, opens_two_planes_that_share_nothing) {
  const ScratchDir scratch;
  auto one = must(ControlPlane::open({.data_dir = scratch / "one", .listen = "127.0.0.1:0"}));
  const auto other =
      must(ControlPlane::open({.data_dir = scratch / "other", .listen = "127.0.0.1:0"}));
  must(one->store().commit(Txn{}.put("/mine", "1")));
  EXPECT_FALSE(must(other->store().get("/mine")));
  run_process(*one, "touch " + (scratch / "by-one").string());
  one.reset();
  run_process(*other, "touch " + (scratch / "by-other").string());
  EXPECT_TRUE(exists(scratch / "by-one"));
  EXPECT_TRUE(exists(scratch / "by-other"));
}

TEST(Host, gets_errors_as_values) {
  const ScratchDir scratch;
  auto plane = must(ControlPlane::open({.data_dir = scratch.path()}));
  EXPECT_EQ(code_of(ControlPlane::open({.data_dir = scratch.path()})), Code::in_use);
  plane.reset();
  write_file(store_path(scratch.path()) / "HEAD", "damaged");
  EXPECT_EQ(code_of(ControlPlane::open({.data_dir = scratch.path()})), Code::corrupt);
}

TEST(Host, gets_the_log_in_its_own_sink) {
  const auto sink = std::make_shared<spdlog::sinks::ringbuffer_sink_mt>(100);
  const auto earlier = spdlog::default_logger();
  spdlog::set_default_logger(std::make_shared<spdlog::logger>("host", sink));
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  {
    const ScratchDir scratch;
    const auto plane = must(ControlPlane::open({.data_dir = scratch.path()}));
    plane->store().outrun({plane->store().head().value + 1000}, [](const Result<>&) {});
  }
  const std::string printed =
      testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr();
  spdlog::set_default_logger(earlier);
  EXPECT_EQ(printed, "");
  EXPECT_THAT(sink->last_formatted(), testing::Contains(testing::HasSubstr("starting a run")));
}

}  // namespace
}  // namespace keelson::test
