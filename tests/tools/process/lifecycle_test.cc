#include <sys/inotify.h>
#include <unistd.h>

#include <array>

#include "controllers/shim/posix.h"
#include "tests/tools/process/fixture.h"

namespace keelson::process {
namespace {

constexpr const char* sources = R"(
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {mode: MODE}
---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: hunter2}
)";

std::string sources_with(const std::string& mode) {
  std::string text = sources;
  return text.replace(text.find("MODE"), 4, mode);
}

Json on_port(int port) { return {{"ports", {{{"name", "http"}, {"port", port}}}}}; }

TEST_F(Served, the_example_runs) {
  plane.apply(test::read_file(test::source_dir() / "examples/hello.yaml"));
  EXPECT_TRUE(logs("hello", fmt::format("Hello from pid {} at ", ready("hello").status.pid)));
}

TEST_F(Served, jobs_end_as_their_policy_says) {
  declare("good", "echo >> good", {{"restartPolicy", "Never"}});
  declare("bad", "echo >> bad; exit 3", {{"restartPolicy", "Never"}});
  declare("flaky", "echo >> flaky; test $(wc -l < flaky) = 3", {{"restartPolicy", "OnFailure"}});
  EXPECT_EQ(in_phase("good", Phase::succeeded).status.exit_code, 0);
  EXPECT_EQ(in_phase("bad", Phase::failed).status.exit_code, 3);
  EXPECT_EQ(in_phase("flaky", Phase::succeeded).status.restarts, 2);
  EXPECT_EQ(lines_in(scratch / "good").size() + lines_in(scratch / "bad").size(), 2);
}

TEST_F(Served, a_failed_liveness_probe_restarts_it_and_readiness_follows_its_probe) {
  declare("web", "exec sleep 600", Json::parse(R"({
    "readinessProbe": {"exec": {"command": ["test", "-e", "ready"]}, "periodSeconds": 1},
    "livenessProbe": {"exec": {"command": ["test", "!", "-e", "sick"]},
                      "periodSeconds": 1, "timeoutSeconds": 30, "failureThreshold": 1}})"));
  unready_because("web", "NotReady");
  test::write_file(scratch / "ready", "");
  EXPECT_EQ(ready("web").status.restarts, 0);
  test::write_file(scratch / "sick", "");
  const auto restarted = await("web", [](const auto& now) { return now.status.restarts > 0; });
  EXPECT_EQ(restarted.status.last_exit->reason, "Unhealthy");
}

TEST_F(Served, it_waits_for_its_secret_and_then_follows_its_files) {
  declare("web", "echo \"$PASSWORD\"; while :; do cat $KEELSON_FILES/etc/mode; sleep 0.05; done",
          Json::parse(R"({
    "env": [{"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": "login", "key": "password"}}}],
    "files": [{"path": "etc", "configMapRef": {"name": "settings"}}]})"));
  EXPECT_THAT(unready_because("web", "SecretNotFound"), HasSubstr("login"));
  plane.apply(sources_with("fast"));
  const int pid = ready("web").status.pid;
  EXPECT_TRUE(logs("web", "hunter2\nfast"));
  plane.apply(sources_with("slow"));
  EXPECT_TRUE(logs("web", "slow"));
  EXPECT_EQ(ready("web").status.pid, pid);

  const std::string visible = test::run_ok(plane.keelson({"get", "events", "-o", "json"})) +
                              test::run_ok(plane.keelson({"get", "processes", "-o", "json"})) +
                              test::read_file(state_path("web")) + plane.child().err();
  EXPECT_THAT(visible, testing::Not(HasSubstr("hunter2")));
}

TEST_F(Served, a_missing_program_is_reported_and_started_once_it_is_there) {
  declare("web", "", {{"command", {"./later", "600"}}});
  EXPECT_THAT(unready_because("web", "ProgramNotFound"), HasSubstr("./later"));
  std::filesystem::rename(test::write_file(scratch / "draft", "#!/bin/sh\nexec sleep 600\n"),
                          scratch / "later");
  std::filesystem::permissions(scratch / "later", std::filesystem::perms::owner_all);
  EXPECT_EQ(ready("web").status.restarts, 0);
}

TEST_F(Served, a_named_port_is_given_to_the_program_and_kept_over_a_restart) {
  declare("web", "echo port $(KEELSON_PORT_HTTP); exec sleep 600",
          Json::parse(R"({"ports": [{"name": "http"}]})"));
  const ProcessObject first = ready("web");
  const int port = first.status.ports.at(0).port;
  EXPECT_TRUE(logs("web", fmt::format("port {}\n", port)));
  declare("rival", "exec sleep 600", {{"ports", {{{"name", "http"}, {"port", port}}}}});
  EXPECT_THAT(unready_because("rival", "PortInUse"), HasSubstr("default/web"));
  must(processes().remove("rival"));
  ASSERT_TRUE(goes("rival"));
  kill_and_wait(identity_of(first.status.pid));
  EXPECT_EQ(ready_after_restart("web").status.ports, first.status.ports);
}

TEST_F(Served, two_processes_swap_their_ports) {
  declare("a", "exec sleep 600", Json::parse(R"({"ports": [{"name": "http"}]})"));
  declare("b", "exec sleep 600", Json::parse(R"({"ports": [{"name": "http"}]})"));
  const ProcessObject a = ready("a");
  const ProcessObject b = ready("b");
  declare("a", "exec sleep 600", on_port(b.status.ports.at(0).port));
  EXPECT_THAT(unready_because("a", "PortInUse"), HasSubstr("left running"));
  declare("b", "exec sleep 600", on_port(a.status.ports.at(0).port));
  await("a",
        [&](const auto& now) { return now.is("Ready") && now.status.ports == b.status.ports; });
  await("b",
        [&](const auto& now) { return now.is("Ready") && now.status.ports == a.status.ports; });
}

TEST_F(Served, a_plan_judges_ports_by_the_whole_proposal) {
  const int port = test::free_port();
  const auto server = [&](const std::string& name, const Json& ports) {
    return "---\n" + manifest(name, "exec sleep 600", ports) + "\n";
  };
  const auto plan = [&](const std::string& text) {
    return test::run(plane.keelson({"plan", "-f", "-", "--prune", "--set", "shop"}, text)).out;
  };
  const std::string old = server("old", on_port(port));
  const std::string renamed = server("new", on_port(port));
  EXPECT_THAT(plan(old + renamed), HasSubstr("is also asked for by Process default/old"));

  test::run_ok(plane.keelson({"apply", "-f", "-", "--set", "shop"}, old));
  ready("old");
  EXPECT_THAT(plan(old + renamed), HasSubstr("belongs to Process default/old"));
  const auto succeeds =
      testing::AllOf(HasSubstr("Start `"), testing::Not(HasSubstr("cannot succeed")));
  EXPECT_THAT(plan(renamed), succeeds);
  EXPECT_THAT(plan(server("old", Json::object()) + renamed), succeeds);
  EXPECT_THAT(plan(server("old", {{"command", {"no-such-program"}}}) + renamed),
              HasSubstr("belongs to Process default/old"));
}

TEST_F(Served, a_shim_that_cannot_write_its_record_is_retried_with_backoff) {
  const std::filesystem::path directory = state_path("web").parent_path();
  std::filesystem::create_directories(directory / "state.new");
  const shim::Fd events(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
  ASSERT_GE(::inotify_add_watch(events.get(), directory.c_str(), IN_CLOSE_WRITE), 0);
  declare("web", "exec sleep 600");
  const auto next_attempt = [&] {
    std::array<char, 4096> buffer{};
    return eventually([&] { return ::read(events.get(), buffer.data(), buffer.size()) > 0; });
  };
  // The wait doubles from 5 ms, so the tenth is longer than two seconds.
  for (int attempt = 0; attempt < 9; ++attempt) ASSERT_TRUE(next_attempt());
  const auto ninth = std::chrono::steady_clock::now();
  ASSERT_TRUE(next_attempt());
  std::filesystem::remove(directory / "state.new");
  ready("web");
  EXPECT_GE(std::chrono::steady_clock::now() - ninth, std::chrono::seconds(2));
}

TEST_F(Served, a_probe_takes_a_port_by_number_or_by_name) {
  declare("number", "exec sleep 600",
          {{"readinessProbe", {{"tcpSocket", {{"port", plane.port()}}}}}});
  declare("name", "exec sleep 600", Json::parse(R"({"ports": [{"name": "http"}],
    "readinessProbe": {"httpGet": {"port": "http"}}})"));
  ready("number");
  const int port = in_phase("name", Phase::running).status.ports.at(0).port;
  await("name", [&](const ProcessObject& now) {
    return controllers::find_condition(now.conditions, "Ready")
               ->message.find(fmt::format("127.0.0.1:{}", port)) != std::string::npos;
  });
}

TEST_F(Served, a_plan_says_what_cannot_succeed_and_changes_nothing) {
  const auto plan = [&](const Json& spec) {
    return test::run(plane.keelson({"plan", "-f", "-"}, manifest("web", "touch ran", spec)));
  };
  const test::Finished good = plan(Json::object());
  EXPECT_THAT(good.out, HasSubstr("Start `sh -c 'touch ran'`"));
  EXPECT_THAT(plan({{"command", {"echo", "", "a-b"}}}).out, HasSubstr("Start `echo '' a-b`"));
  const test::Finished missing = plan({{"command", {"no-such-program"}}});
  EXPECT_THAT(missing.out, HasSubstr("\"no-such-program\" was not found"));
  EXPECT_NE(missing.code, good.code);
  const test::Finished taken = plan({{"ports", {{{"name", "api"}, {"port", plane.port()}}}}});
  EXPECT_THAT(taken.out, HasSubstr(fmt::format("port {} (api) is in use", plane.port())));
  EXPECT_EQ(taken.code, missing.code);
  EXPECT_FALSE(exists(scratch / "ran"));
  EXPECT_FALSE(exists(plane.data_dir() / "processes/default/web"));
}

TEST_F(Served, a_bad_spec_is_refused_with_the_name_of_its_field) {
  const std::pair<const char*, const char*> cases[] = {
      {R"({"command": []})", "spec.command"},
      {R"({"restartPolicy": "Sometimes"})", "spec.restartPolicy"},
      {R"({"workingDir": "relative"})", "spec.workingDir"},
      {R"({"env": [{"name": "A=B"}]})", "spec.env[0].name"},
      {R"({"files": [{"path": "../x", "secretRef": {"name": "s"}}]})", "spec.files[0].path"},
      {R"({"files": [{"path": "x"}]})", "exactly one of"},
      {R"({"sidecars": [{"name": "main", "command": ["true"]}]})", "spec.sidecars[0].name"},
      {R"({"limits": {"memory": "lots"}})", "spec.limits.memory"},
      {R"({"livenessProbe": {"httpGet": {"port": 1, "path": "/a\r\nb"}}})", "httpGet.path"},
  };
  for (const auto& [spec, field] : cases) {
    const auto refused =
        test::run(plane.keelson({"apply", "-f", "-"}, manifest("web", "", Json::parse(spec))));
    EXPECT_NE(refused.code, 0) << spec;
    EXPECT_THAT(refused.err, HasSubstr(field));
  }
}

}  // namespace
}  // namespace keelson::process
