#include <csignal>

#include "controllers/process/log_reader.h"
#include "tests/tools/process/fixture.h"

namespace keelson::process {
namespace {

TEST_F(Served, logs_follow_misses_no_line_over_server_restarts_and_rotations) {
  declare("web",
          "i=0; until [ -e end ]; do i=$((i+1)); echo line $i of a long log; sleep 0.002; done;"
          "echo $i > total",
          Json::parse(R"({"restartPolicy": "Never", "logs": {"fileSize": "1Ki", "files": 1000}})"));
  test::Child follower(plane.keelson({"logs", "web", "-f"}));
  const auto log_end = [&] {
    return LogReader(state_path("web").parent_path() / "logs/main").end();
  };
  for (const int signal : {SIGKILL, SIGTERM}) {
    const size_t printed = follower.out().size();
    ASSERT_TRUE(eventually([&] { return follower.out().size() > printed; }));
    plane.stop(signal);
    const int64_t at_stop = log_end();
    ASSERT_TRUE(eventually([&] { return log_end() > at_stop + 2048; }));
    plane.start();
    ASSERT_TRUE(eventually([&] { return std::ssize(follower.out()) > at_stop; }));
  }
  test::write_file(scratch / "end", "");
  EXPECT_EQ(follower.wait(), 0) << follower.err();
  std::string expected;
  const int total = std::stoi(test::read_file(scratch / "total"));
  for (int i = 1; i <= total; ++i) expected += fmt::format("line {} of a long log\n", i);
  EXPECT_EQ(follower.out(), expected);
}

TEST_F(Served, logs_follow_goes_on_over_a_restart_and_ends_with_the_last_words) {
  declare("web", "trap 'echo bye; exit' TERM; echo pid $$.; while :; do sleep 0.05; done");
  test::Child follower(plane.keelson({"logs", "process/web", "-f"}));
  kill_and_wait(identity_of(ready("web").status.pid));
  ASSERT_TRUE(follower.prints(fmt::format("pid {}.", ready_after_restart("web").status.pid)));
  must(processes().remove("web"));
  EXPECT_EQ(follower.wait(), 0) << follower.err();
  EXPECT_THAT(follower.out(), testing::EndsWith("bye\n"));
}

TEST_F(Served, logs_takes_a_tail_and_a_sidecar_and_explains_mistakes) {
  declare("web", "seq 5; exec sleep 600", Json::parse(R"({"sidecars": [
    {"name": "helper", "command": ["sh", "-c", "echo beside; exec sleep 600"]}]})"));
  ASSERT_TRUE(logs("web", "5\n"));
  EXPECT_EQ(test::run_ok(plane.keelson({"logs", "web", "--tail", "2"})), "4\n5\n");
  EXPECT_TRUE(eventually(
      [&] { return test::run_ok(plane.keelson({"logs", "web", "-c", "helper"})) == "beside\n"; }));
  EXPECT_THAT(test::run(plane.keelson({"logs", "web", "-c", "../.."})).err,
              HasSubstr("choose one of: main, helper"));
  EXPECT_THAT(test::run(plane.keelson({"logs", "web", "--tail", "-1"})).err,
              HasSubstr("--tail: must be 0 or more"));
  EXPECT_THAT(test::run(plane.keelson({"logs", "other", "-f"})).err, HasSubstr("not found"));
}

}  // namespace
}  // namespace keelson::process
