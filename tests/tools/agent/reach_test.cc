// Logs, exec, hooks and CPU time, from the server to a Process on an agent.
#include <csignal>
#include <random>
#include <thread>

#include "controllers/shim/posix.h"
#include "tests/tools/agent/fixture.h"

namespace keelson::process {
namespace {

TEST_F(WithAgent, exec_carries_input_output_errors_and_the_exit_code) {
  declare_on_one("web", "exec sleep 600");
  ready("web");
  const test::Finished ran = keelson(
      {"exec", "web", "--", "sh", "-c", "echo $KEELSON_NODE 'a&b=c+d'; echo oh >&2; exit 7"});
  EXPECT_EQ(ran.code, 7);
  EXPECT_EQ(ran.out, "one a&b=c+d\n");
  EXPECT_EQ(ran.err, "oh\n");

  std::mt19937_64 random(test::seed());
  std::string bytes(size_t{2} << 20, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  EXPECT_TRUE(keelson({"exec", "web", "-i", "--", "cat"}, bytes).out == bytes);
  // The exit code is not lost behind input that nobody read.
  EXPECT_EQ(keelson({"exec", "web", "-i", "--", "sh", "-c", "exit 3"}, bytes).code, 3);
  EXPECT_THAT(keelson({"exec", "web", "-t", "--", "tty"}).out, HasSubstr("/dev/pts/"));
  EXPECT_THAT(keelson({"exec", "web", "--", "no-such-program"}).err, HasSubstr("no-such-program"));
  EXPECT_THAT(one.child().err(), HasSubstr("owner runs \"cat\""));
}

TEST_F(WithAgent, a_command_ends_with_its_client_and_a_client_hears_of_a_lost_agent) {
  declare_on_one("web", "exec sleep 600");
  ready("web");
  for (const bool client_dies : {true, false}) {
    const std::string file = client_dies ? "first" : "second";
    test::Child session(plane.keelson(
        {"exec", "web", "--", "sh", "-c", fmt::format("echo $$ > {}; exec sleep 600", file)}));
    const auto command = await_pids(scratch / file, 1);
    if (client_dies) {
      session.stop(SIGKILL);
    } else {
      one.stop(SIGKILL);
      EXPECT_NE(session.wait(), 0);
      EXPECT_THAT(session.err(), HasSubstr("lost touch"));
    }
    EXPECT_TRUE(eventually([&] { return count_alive(command) == 0; }));
  }
  EXPECT_THAT(keelson({"exec", "web", "--", "true"}).err, HasSubstr("node one"));
}

TEST_F(WithAgent, a_command_that_reads_none_of_its_input_still_ends_with_its_client) {
  declare_on_one("web", "exec sleep 600");
  ready("web");
  test::Command flooding =
      plane.keelson({"exec", "web", "-i", "--", "sh", "-c", "echo $$ > pid; exec sleep 600"});
  flooding.words.insert(flooding.words.begin(), {"sh", "-c", R"(exec "$@" < /dev/zero)", "sh"});
  test::Child session(flooding);
  const auto command = await_pids(scratch / "pid", 1);
  // Once the client reads no more, every buffer on the way is full.
  const std::string counters = fmt::format("/proc/{}/io", session.pid());
  ASSERT_TRUE(eventually([&] {
    const auto before = shim::read_path(counters);
    std::this_thread::sleep_for(std::chrono::seconds(1));
    return shim::read_path(counters) == before;
  }));
  ASSERT_EQ(count_alive(command), 1) << session.err();
  session.stop(SIGKILL);
  EXPECT_TRUE(eventually([&] { return count_alive(command) == 0; }));
}

TEST_F(WithAgent, a_followed_log_misses_no_line_while_the_agent_and_the_server_are_killed) {
  declare_on_one(
      "web",
      "i=0; until [ -e end ]; do i=$((i+1)); echo line $i; sleep 0.01; done; echo $i > total",
      {{"restartPolicy", "Never"}});
  test::Child follower(plane.keelson({"logs", "web", "-f"}));
  const auto goes_on = [&] {
    const size_t printed = follower.out().size();
    return eventually([&] { return follower.out().size() > printed + 100; });
  };
  ASSERT_TRUE(goes_on()) << follower.err();
  one.stop(SIGKILL);
  one.start();
  ASSERT_TRUE(goes_on()) << follower.err();
  plane.stop(SIGKILL);
  plane.start();
  ASSERT_TRUE(goes_on()) << follower.err();
  test::write_file(scratch / "end", "");
  EXPECT_EQ(follower.wait(), 0) << follower.err();
  const int total = std::stoi(test::read_file(scratch / "total"));
  std::string expected;
  for (int i = 1; i <= total; ++i) expected += fmt::format("line {}\n", i);
  EXPECT_EQ(follower.out(), expected);

  EXPECT_EQ(keelson({"logs", "web", "--tail", "1"}).out, fmt::format("line {}\n", total));
  EXPECT_THAT(keelson({"logs", "web", "-c", "other"}).err, HasSubstr("choose one of: main"));
}

TEST_F(WithAgent, a_viewer_reads_a_log_on_an_agent_and_runs_nothing_there) {
  declare_on_one("web", "echo hello; exec sleep 600");
  ready("web");
  ASSERT_TRUE(logs("web", "hello"));
  const auto config = test::write_file(
      scratch / "view",
      test::run_ok(plane.keelson({"token", "create", "viewer", "-o", "kubeconfig"})));
  EXPECT_EQ(
      test::run_ok({.words = {test::keelson_binary(), "logs", "web", "--kubeconfig", config}}),
      "hello\n");
  EXPECT_THAT(test::run({.words = {test::keelson_binary(), "exec", "web", "--kubeconfig", config,
                                   "--", "id"}})
                  .err,
              HasSubstr("needs the role admin"));
}

TEST_F(WithAgent, a_set_has_its_volumes_hooks_and_cpu_measurements_on_an_agent) {
  plane.apply(R"(
apiVersion: keelson.dev/v1
kind: ProcessSet
metadata: {name: db}
spec:
  replicas: 2
  minReadySeconds: 0
  template: {command: [sleep, "600"], nodeSelector: {pool: workers}, requests: {cpu: 100m}}
  join: {command: [sh, -c, 'echo $KEELSON_NODE > $KEELSON_VOLUME/joined']}
---
apiVersion: keelson.dev/v1
kind: Autoscaler
metadata: {name: db}
spec:
  scaleTargetRef: {kind: ProcessSet, name: db}
  minReplicas: 2
  maxReplicas: 2
  periodSeconds: 1
  warmUpSeconds: 0
)");
  EXPECT_TRUE(eventually([&] {
    return keelson({"exec", "db-1", "--", "sh", "-c", "cat $KEELSON_VOLUME/joined"}).out == "one\n";
  }));
  EXPECT_TRUE(std::filesystem::exists(one.data_dir() / "volumes/default/db-1"));
  EXPECT_TRUE(eventually([&] {
    const auto scaler = client->get({{"keelson.dev", "v1", "autoscalers"}, "default", "db"});
    return scaler && resource::member(*scaler, "status", "measuredReplicas") == 2;
  }));
  EXPECT_EQ(keelson({"delete", "processset", "db"}).code, 0);
}

}  // namespace
}  // namespace keelson::process
