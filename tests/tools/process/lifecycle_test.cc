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
  EXPECT_THAT(good.out, HasSubstr("Start `sh -c touch ran`"));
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
