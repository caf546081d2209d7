#include "tests/tools/drill/commands/fixture.h"

namespace keelson::test {
namespace {

using Running = DrillCommand;
using testing::HasSubstr;
using testing::Not;

constexpr std::string_view no_server = "actors: [{name: server, start: false}]\n";

TEST_F(Running, the_example_passes_and_writes_its_reports) {
  const std::string example = source_dir() / "examples/drills/outage.yaml";
  EXPECT_THAT(
      run(command({"run", example, "--json", "r.json", "--junit", "r.xml", "--html", "r.html"})),
      Passes());
  for (const char* report : {"r.json", "r.xml", "r.html"}) {
    EXPECT_THAT(read_file(scratch / report), HasSubstr("it counts on while the server is down"));
  }
}

TEST_F(Running, the_embedded_example_passes) {
  EXPECT_THAT(run({{build_dir() / "examples/file_keeper_drill", "run",
                    source_dir() / "examples/drills/embedded/file-keeper.yaml"},
                   {{"TMPDIR", labs()}}}),
              Passes());
}

TEST_F(Running, a_failed_expectation_shows_what_it_saw_but_no_secret) {
  const Finished done = drill(R"yaml(
start:
  objects:
    - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {mode: slow}}
    - {apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: hunter22}}
    - apiVersion: keelson.dev/v1
      kind: Process
      metadata: {name: careless}
      spec:
        command: [$(drill.program), drill-helper, idle, $(password)]
        envFrom: [secretRef: {name: login}]
expect:
  - running.exists(p, p.command.endsWith("r22"))
  - {that: running.size() == 0, within: 0s}
  - {that: 'running[2].command == ""', within: 0s}
  - {that: objects.configmaps.settings.data.mode == "fast", within: 0s}
  - {that: has(objects.configmaps.other.data), within: 0s}
  - {that: objects.secrets.login.data == 1, within: 0s}
  - {that: 'keys["/keelson/resources/core/secrets/default/login"] == ""', within: 0s}
)yaml",
                              {"--seed", "77"});
  EXPECT_THAT(done, FailsWith(R"(objects.configmaps.settings.data.mode is "slow")"));
  EXPECT_THAT(done, FailsWith(R"(objects.configmaps has only ["settings"])"));
  EXPECT_THAT(done, FailsWith(R"x(objects.secrets.login.data is {"password":"(hidden)"})x"));
  EXPECT_THAT(done, FailsWith(R"x(login"] is "(hidden)")x"));
  EXPECT_THAT(done, FailsWith("keelson drill run d.yaml --seed 77"));
  EXPECT_THAT(done, FailsWith("running is [{"));
  EXPECT_THAT(done.out, Not(HasSubstr("hunter22")));
  EXPECT_THAT(done.out, Not(HasSubstr("aHVudGVyMjI")));
}

TEST_F(Running, a_condition_that_is_false_for_a_while_breaks_always) {
  EXPECT_THAT(drill(R"yaml(
always: [{says: there is no flag, that: "!has(files.flag)"}]
steps:
  - run: [touch, $(drill.shared)/flag]
  - sleep: 2s
  - run: [rm, $(drill.shared)/flag]
)yaml"),
              FailsWith("FAIL  always: there is no flag"));
}

TEST_F(Running, a_condition_must_stay_true_for_as_long_as_it_says) {
  EXPECT_THAT(drill(R"yaml(
actors:
  - {name: late, kind: program, command: [sh, -c, "sleep 0.5; touch $(drill.shared)/flag"]}
expect: {that: "!has(files.flag)", within: 0s, for: 60s}
)yaml"),
              FailsWith("`!has(files.flag)` is false"));
}

TEST_F(Running, an_actor_that_crashes_fails_the_drill) {
  EXPECT_THAT(drill(R"yaml(
actors: [{name: frail, kind: program, command: [sh, -c, "echo out of luck; exit 3"]}]
steps: [expect: "false"]
)yaml"),
              testing::AllOf(FailsWith("ended with 3"), FailsWith("out of luck")));
}

TEST_F(Running, a_step_that_fails_gives_its_line) {
  EXPECT_THAT(
      drill(std::string(no_server) + "steps:\n  - inOrder:\n    - run: [no-such-program]\n"),
      FailsWith("d.yaml:4: run: `no-such-program` ended with 127"));
}

TEST_F(Running, a_change_that_the_server_refuses_gives_its_line) {
  EXPECT_THAT(drill(R"yaml(steps:
  - apply: {objects: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}}
  - patch: {object: configmap/a, merge: {metadata: {labels: {"not a key": x}}}}
)yaml"),
              FailsWith("d.yaml:3: patch: "));
}

TEST_F(Running, an_actor_that_crashes_as_it_stops_fails_the_drill) {
  EXPECT_THAT(drill(R"yaml(
actors:
  - name: frail
    kind: program
    command:
      - sh
      - -c
      - ulimit -c 0; trap 'kill -ILL $$' TERM; touch $(drill.shared)/up; sleep 600 & wait
steps: [expect: has(files.up), stop]
)yaml"),
              FailsWith("with 132"));
}

TEST_F(Running, a_seed_repeats_its_round) {
  const std::string yaml = std::string(no_server) + R"yaml(
parameters: {log: none}
steps:
  - repeat:
      times: 10
      steps:
        - oneOf:
            - run: [sh, -c, "printf a >> $(drill.log)"]
            - run: [sh, -c, "printf b >> $(drill.log)"]
expect: true
)yaml";
  const auto choices = [&](const std::string& seed, const std::string& rounds) {
    const std::string log = scratch / seed;
    EXPECT_THAT(drill(yaml, {"--seed", seed, "--rounds", rounds, "--set", "log=" + log}), Passes());
    return read_file(log);
  };
  const std::string both = choices("5", "2");
  ASSERT_EQ(both.size(), 20);
  EXPECT_NE(both.substr(0, 10), both.substr(10));
  EXPECT_EQ(choices("6", "1"), both.substr(10));
}

TEST_F(Running, rounds_go_on_for_the_duration) {
  const auto start = std::chrono::steady_clock::now();
  EXPECT_THAT(
      drill(std::string(no_server) + "steps: [sleep: 100ms]\nexpect: true", {"--duration", "1s"}),
      Passes());
  EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::seconds(1));
}

TEST_F(Running, no_variable_of_the_callers_leads_out_of_the_lab) {
  Command asked = command_for(std::string(no_server) + R"yaml(
steps: [run: {command: env, save: env}]
expect: {that: 'saved.env.contains("PATH=") && !saved.env.contains("/live")', within: 0s}
)yaml");
  asked.environment["KEELSON_DATA_DIR"] = scratch / "live";
  asked.environment["KUBECONFIG"] = scratch / "live";
  EXPECT_THAT(run(asked), Passes());
}

class RealBackup : public DrillCommand {
 protected:
  // Leaves real.db and real-archive, with a Process that makes the file `ran` whenever it starts.
  RealBackup() {
    run_ok(command_for(fmt::format(R"yaml(
start:
  objects:
    - apiVersion: keelson.dev/v1
      kind: Process
      metadata: {{name: risky}}
      spec: {{command: [sh, -c, "touch {0}/ran; exec sleep 600"]}}
steps:
  - expect: running.exists(p, p.command == "sleep 600")
  - keelson: [backup, {0}/real.db]
  - mark
  - rewind
  - stop
  - run: [cp, -r, $(drill.data.server)/../archive, {0}/real-archive]
)yaml",
                                   scratch.path().string())));
    EXPECT_TRUE(remove(scratch / "ran"));
  }
};

TEST_F(RealBackup, its_commands_run_only_on_request) {
  const std::string steps = R"yaml(
steps:
  - mark
  - put: {key: k, value: v}
  - rewind
  - kill: {for: 0s}
  - expect: {that: has(objects.processes.risky) && running.size() == 1, within: 0s, for: 1s}
)yaml";
  EXPECT_THAT(drill("start: {backup: real.db}" + steps), Passes());
  EXPECT_THAT(drill("start: {archive: real-archive}" + steps), Passes());
  EXPECT_THAT(run(command({"run", source_dir() / "examples/drills/real-backup.yaml", "--set",
                           "backup=" + (scratch / "real.db").string()})),
              Passes());
  EXPECT_THAT(drill("start: {backup: real.db}\nsteps: [converge]"), FailsWith("--run-controllers"));
  EXPECT_THAT(
      drill("actors: [{name: server}, {name: a, kind: agent}]\nstart: {backup: real.db}" + steps),
      FailsWith("that the actor \"a\" would run"));
  EXPECT_FALSE(exists(scratch / "ran"));

  EXPECT_THAT(drill("start: {backup: real.db}\nexpect: running.exists(p, p.command == 'sleep 600')",
                    {"--run-controllers"}),
              Passes());
  EXPECT_TRUE(exists(scratch / "ran"));
}

}  // namespace
}  // namespace keelson::test
