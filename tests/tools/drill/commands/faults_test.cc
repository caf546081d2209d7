// Each fault must really strike, or a drill that passes would prove nothing.
#include "tests/tools/drill/commands/fixture.h"

namespace keelson::test {
namespace {

using Faults = DrillCommand;

TEST_F(Faults, writes_stand_still_under_a_freeze_a_partition_and_a_full_disk) {
  EXPECT_THAT(drill(R"yaml(
load: {}
steps:
  - freeze
  - inOrder: &no-writes
      - sleep: 300ms
      - save: {as: writes, value: load.writes}
      # Each writer may yet have been on its way to count one.
      - expect: {that: load.writes <= saved.writes + 4, within: 0s, for: 300ms}
  - thaw
  - partition: {from: load}
  - inOrder: *no-writes
  - put: {key: /owner, value: still gets through}
  - heal
  - partition: {how: refusing}
  - inOrder: *no-writes
  - heal
  - diskFull
  - inOrder: *no-writes
  - kill: {for: 0s}
  - freeDisk
  - put: {key: /owner, value: gets through at once}
  - writes: 20
)yaml"),
              Passes());
}

TEST_F(Faults, a_partition_that_cuts_nothing_is_no_pass) {
  EXPECT_THAT(drill("steps: [partition: {for: 1ms}]"), FailsWith("the partition cut nothing"));
}

TEST_F(Faults, a_kill_spares_the_programs_unless_it_is_of_the_machine) {
  EXPECT_THAT(drill(R"yaml(
start:
  objects:
    - apiVersion: keelson.dev/v1
      kind: Process
      metadata: {name: p}
      spec: {command: [sleep, "600"]}
steps:
  - expect: objects.processes.p.status.phase == "Running"
  - save: {as: first, value: objects.processes.p.status.pid}
  - kill
  - expect: "!actors.server.running && running.exists(p, p.pid == saved.first)"
  - start
  - signal: {pid: saved.first}
  - expect: running.exists(p, p.command == "sleep 600" && p.pid != saved.first)
  - kill: {what: machine}
  - expect: {that: running.size() == 0, within: 0s}
  - start
  - expect: running.exists(p, p.command == "sleep 600")
  - powerLoss
  - expect: {that: running.size() == 0, within: 0s}
)yaml"),
              Passes());
}

TEST_F(Faults, a_changed_clock_outlasts_a_restart) {
  // A run starts from the clock, in ticks of 4 microseconds, so ten years are 7.9e13 revisions.
  EXPECT_THAT(drill(R"yaml(
steps:
  - save: {as: before, value: store.revision}
  - clock: {ahead: 87600h}
  - kill: {for: 0s}
  - expect: {that: store.revision > saved.before + 50000000000000, within: 0s}
)yaml"),
              Passes());
}

TEST_F(Faults, every_way_back_reaches_the_state_that_was_saved) {
  EXPECT_THAT(drill(R"yaml(
actors: [{name: db, kind: store}]
steps:
  - put: {key: k, value: backup}
  - backup
  - put: {key: k, value: copy}
  - copy
  - put: {key: k, value: first mark}
  - mark: first
  - put: {key: k, value: second mark}
  - mark: second
  - erase: k
  - rewind: second
  - expect: {that: 'keys["k"] == "second mark"', within: 0s}
  - restore: {source: archive, from: first}
  - expect: {that: 'keys == {"k": "first mark"}', within: 0s}
  - copyBack
  - expect: {that: 'keys["k"] == "copy"', within: 0s}
  - restore
  - expect: {that: 'keys["k"] == "backup"', within: 0s}
)yaml"),
              Passes());
}

TEST_F(Faults, a_signal_reaches_no_process_outside_the_lab) {
  Child bystander({{"sleep", "600"}});
  EXPECT_THAT(drill(fmt::format("steps: [signal: {{pid: '{}'}}]", bystander.pid())),
              FailsWith("no living process of this drill"));
  EXPECT_TRUE(bystander.running());
}

}  // namespace
}  // namespace keelson::test
