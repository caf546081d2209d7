#include <absl/strings/str_replace.h>

#include "tests/tools/drill/commands/fixture.h"

namespace keelson::test {
namespace {

using Mistakes = DrillCommand;
using testing::HasSubstr;

constexpr std::string_view full_of_mistakes = R"yaml(proves: nothing
steps:
  - run: [touch, $(drill.shared)/../../../ran]
  - explode: server
  - kill: nobody
  - sleep: 5
  - freeze:
      four: 1s
  - restore: monday
  - expect: objects.processes[
  - expect: 1 + 1
  - writes: 10
  - put: {key: $(drill.nothing), value: v}
  - apply: missing.yaml
expct: true
)yaml";

TEST_F(Mistakes, all_are_reported_with_their_lines_before_anything_runs) {
  const Finished done = drill(full_of_mistakes);
  for (const char* expected :
       {"d.yaml:4: there is no step \"explode\"", "d.yaml:5: `actor` of kill names \"nobody\"",
        "d.yaml:6: `for` of sleep must be a duration", "d.yaml:8: freeze has no member \"four\"",
        "d.yaml:9: `from` of restore names \"monday\"",
        "d.yaml:10: `that` of expect is not valid CEL",
        "d.yaml:11: `that` of expect must be true or false", "d.yaml:12: writes needs the drill",
        "d.yaml:13: $(drill.nothing) is neither", "d.yaml:14: cannot read ./missing.yaml",
        "d.yaml:15: a drill has no member \"expct\""}) {
    EXPECT_THAT(done, FailsWith(expected));
  }
  EXPECT_EQ(done.out, "");
  EXPECT_FALSE(exists(scratch / "ran"));
}

TEST_F(Mistakes, a_file_from_windows_reads_the_same) {
  const std::string windows = "\xEF\xBB\xBF" +
                              absl::StrReplaceAll(std::string(full_of_mistakes), {{"\n", "\r\n"}}) +
                              "---\r\n";
  const std::string expected = drill(full_of_mistakes).err;
  EXPECT_THAT(expected, HasSubstr("d.yaml:15:"));
  EXPECT_EQ(drill(windows).err, expected);
}

TEST_F(Mistakes, an_object_that_breaks_its_schema_is_found_before_the_first_step) {
  const Finished done = drill(R"yaml(steps:
  - run: [touch, $(drill.shared)/../../../ran]
  - apply:
      objects:
        - apiVersion: keelson.dev/v1
          kind: Process
          metadata: {name: web}
          spec:
            command: [sleep, "1"]
            restartPolicy: Sometimes
)yaml");
  EXPECT_THAT(done, FailsWith("d.yaml:10: process.keelson.dev/web: spec.restartPolicy"));
  EXPECT_FALSE(exists(scratch / "ran"));
}

TEST_F(Mistakes, each_says_what_is_wrong) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "d.yaml:1: a drill is one YAML document"},
      {"steps: [kill]\n---\nsteps: [kill]\n", "d.yaml:3: a drill is one YAML document"},
      {"steps:\n  - kill: [\n", "not valid YAML"},
      {"proves: little\n", "a drill needs `steps` or `expect`"},
      {"steps:\n  - kill:\n    for: 1s\n", "d.yaml:2: a step is one name"},
      {"actors: [{name: a}, {name: a}]\nsteps: [kill]\n", "is taken by an earlier actor"},
      {"actors: [{name: ../a}]\nsteps: [kill]\n", "must be up to 32 of a-z"},
      {"actors: [{name: a, flags: [--data-dir=/x]}]\nsteps: [kill]\n", "keeps to its own lab"},
      {"actors: [{name: a, kind: store, flags: [--config-file, x]}]\nsteps: [kill]\n",
       "may not have --config-file"},
      {"actors: [{name: a}, {name: b, kind: edge, flags: [-hub=x]}]\nsteps: [kill]\n",
       "may not have --hub"},
      {"actors: [{name: a, start: false}]\nload: {}\nsteps: [start]\n",
       "d.yaml:2: load needs a running actor"},
      {"steps:\n  - save: {as: pid, value: 1}\nexpect: saved.pdi == 1\n",
       "d.yaml:3: `that` of expect names \"pdi\""},
      {"actors: [{name: a, kind: store}]\nexpect: has(objects.x)\n", "serves no objects"},
      {"load: {writers: 0}\nsteps: [kill]\n", "must be a whole number from 1 to 64"},
      {"start: {backup: .}\nsteps: [kill]\n", "must be a file from `keelson backup`"},
      {"steps: [partition: {from: ghost}]\n", "there is no such actor"},
  };
  for (const auto& [yaml, expected] : cases) EXPECT_THAT(drill(yaml), FailsWith(expected)) << yaml;
  EXPECT_THAT(run(command({"run", "no-such-drill"})), FailsWith("neither a file nor a drill"));
  EXPECT_THAT(run(command({"run", "mixed", "--set", "fault=1"})),
              FailsWith("no parameter \"fault\""));
  EXPECT_THAT(drill("steps: [kill]", {"--json", "d.yaml"}), FailsWith("which is the drill"));
}

TEST_F(Mistakes, a_saved_value_that_is_not_really_needed_may_be_missing) {
  EXPECT_THAT(drill(R"yaml(expect: >
  (!has(saved.later) || saved.later == 1) && files["saved.txt"] == "" && saved.size() == 0
)yaml",
                    {"--check"}),
              Passes());
}

TEST_F(Mistakes, a_built_in_drill_that_is_shown_is_a_good_file) {
  EXPECT_THAT(drill(run_ok(command({"show", "rewind"})), {"--check"}), Passes());
}

}  // namespace
}  // namespace keelson::test
