#include <atomic>

#include "controllers/leader/leadership.h"
#include "controllers/reach/reach.h"
#include "controllers/set/hook.h"
#include "tests/controllers/set/world.h"

namespace keelson::set {
namespace {

TEST(Amount, is_one_whole_number_on_the_last_line) {
  EXPECT_EQ(must(parse_amount("0")), 0);
  EXPECT_EQ(must(parse_amount("  17 \r\n\r\n")), 17);
  EXPECT_EQ(must(parse_amount("moved 5 shards\n9007199254740993\n")), 9007199254740993U);
  for (const char* rubbish : {"", " \n", "-1", "-0", "+0", "0.0", "0.4", "0x10", "0 errors", "zero",
                              "0\nerror", "5\n0", "1 0", "99999999999999999999", "\xff\xfe"}) {
    EXPECT_FALSE(parse_amount(rubbish)) << rubbish;
  }
  EXPECT_FALSE(
      parse_amount(std::string("0\0"
                               "7",
                               3)));
}

TEST(Drain, a_hook_that_fails_or_prints_rubbish_stalls_and_never_counts_as_done) {
  World world;
  world.found(database(2, true));
  world.forced["drain"] = {"1"};
  world.scale(1);
  for (const World::Reply& reply :
       std::vector<World::Reply>{{"0", 1}, {""}, {"done"}, {"-1"}, {"\xff\x1b[0m"}}) {
    world.forced["drain"] = reply;
    world.run_for(seconds(12));
    EXPECT_THAT(world.condition("DrainStalled"), HasSubstr("True NoProgress")) << reply.output;
    EXPECT_THAT(world.condition("DrainStalled"), HasSubstr("the drain hook of db-1 failed"));
    ASSERT_THAT(world.happenings, ElementsAre("drain db-1"));
  }
  world.forced.clear();
  world.settle();
  EXPECT_EQ(must(world.summary()), "1 run, 1 members, 0 draining, 0 keys lost, 1 volumes");
  EXPECT_THAT(world.condition("DrainStalled"), HasSubstr("False"));
}

TEST(Drain, slow_progress_is_no_stall_but_an_amount_that_only_swings_is) {
  World world;
  world.found(database(2));
  world.scale(1);
  for (int amount = 100; amount > 94; --amount) {
    world.forced["drain"] = {std::to_string(amount)};
    world.run_for(seconds(8));
    ASSERT_THAT(world.condition("DrainStalled"), HasSubstr("False"));
  }
  for (const char* amount : {"200", "96", "200", "96"}) {
    world.forced["drain"] = {amount};
    world.run_for(seconds(2));
  }
  EXPECT_THAT(world.condition("DrainStalled"), HasSubstr("True"));
  EXPECT_EQ(world.set().status.drain.value().remaining, 96);
}

TEST(Drain, a_pause_longer_than_the_stall_timeout_is_no_stall) {
  World world;
  ProcessSet::Spec spec = database(2);
  spec.drain->period = seconds(30);
  world.found(spec);
  world.forced["drain"] = {"9"};
  world.scale(1);
  world.run_for(seconds(25));
  EXPECT_THAT(world.condition("DrainStalled"), HasSubstr("False"));
  world.run_for(seconds(10));
  EXPECT_THAT(world.condition("DrainStalled"), HasSubstr("True"));
}

TEST(Drain, restarts_do_not_put_off_a_stall) {
  World world;
  world.found(database(2));
  world.forced["drain"] = {"9"};
  world.scale(1);
  for (int round = 0; round < 3; ++round) {
    world.run_for(seconds(4));
    must(world.bed->restart());
  }
  world.run_for(seconds(1));
  EXPECT_THAT(world.condition("DrainStalled"), HasSubstr("True"));
}

TEST(Drain, a_zero_that_is_not_confirmed_removes_nothing) {
  for (const World::Reply& second : std::vector<World::Reply>{{"2"}, {"oops", 1}}) {
    World world;
    world.found(database(2, true));
    world.forced["drain"] = {"0"};
    world.when("drain db-1", [&] { world.forced["drain"] = second; });
    world.scale(1);
    world.run_for(seconds(5));
    EXPECT_THAT(world.happenings, ElementsAre("drain db-1"));
    EXPECT_EQ(world.volume("db-1").value().status.phase, Phase::draining);
  }
}

TEST(Drain, pauses_while_a_peer_is_unhealthy_but_not_when_the_replica_itself_turns_unready) {
  World world;
  world.found(database(2), 5);
  world.when("drain db-1", [&] {
    world.sick = {"db-0", "db-1"};
    world.machine.wake_all();
  });
  world.scale(1);
  world.run_for(seconds(12));
  EXPECT_EQ(World::keys_in(world.runs["db-1"].volume), 4);
  EXPECT_THAT(world.condition("DrainStalled"), HasSubstr("db-0 is not healthy"));
  world.set_sick("db-0", false);
  world.settle();
  EXPECT_EQ(must(world.summary()), "1 run, 1 members, 0 draining, 0 keys lost, 2 volumes");
}

TEST(Drain, stalls_when_its_hook_can_no_longer_be_called) {
  World world;
  world.found(database(2));
  world.forced["drain"] = {"9"};
  world.scale(1);
  world.run_for(seconds(2));
  world.runs.erase("db-1");
  world.set_sick("db-1", true);
  world.run_for(seconds(12));
  EXPECT_THAT(world.condition("DrainStalled"), HasSubstr("not been ready since it restarted"));
}

TEST(Drain, stalls_while_it_waits_for_another_replica_to_join) {
  World world;
  world.found(database(3));
  world.forced = {{"drain", {"9"}}, {"join", {"no", 1}}};
  world.scale(2);
  world.run_for(seconds(2));
  must(world.bed->objects<volume::Volume>().remove("db-1"));
  must(world.bed->objects<process::Process>().remove("db-1"));
  world.run_for(seconds(12));
  EXPECT_THAT(world.condition("DrainStalled"), HasSubstr("db-1 has yet to join"));
}

TEST(Drain, a_stall_that_is_over_does_not_hide_a_remove_hook_that_fails) {
  World world;
  world.found(database(2), 0);
  world.forced = {{"drain", {"9"}}, {"remove", {"no quorum", 1}}};
  world.scale(1);
  world.run_for(seconds(12));
  ASSERT_THAT(world.condition("DrainStalled"), HasSubstr("True"));
  world.forced.erase("drain");
  world.run_for(seconds(5));
  EXPECT_THAT(world.condition("DrainStalled"), HasSubstr("False"));
  EXPECT_THAT(world.condition("Ready"), HasSubstr("no quorum"));
}

TEST(Drain, the_remove_hook_can_run_on_a_peer) {
  World world;
  ProcessSet::Spec spec = database(2);
  spec.remove->on_peer = true;
  world.found(spec);
  world.scale(1);
  world.settle();
  EXPECT_EQ(world.last_variables["KEELSON_NAME"], "db-0");
  EXPECT_EQ(world.last_variables["KEELSON_MEMBER"], "db-1");
  EXPECT_EQ(must(world.summary()), "1 run, 1 members, 0 draining, 0 keys lost, 2 volumes");
}

// An instance that is deposed during the first command that it runs.
class DeposedLeader final : public leader::Leadership, public reach::Reach {
 public:
  [[nodiscard]] std::optional<leader::Term> term() const override {
    return commands == 0 ? std::optional(leader::Term{}) : std::nullopt;
  }
  [[nodiscard]] std::optional<leader::Instance> leader() const override { return {}; }
  [[nodiscard]] std::vector<leader::Instance> others() const override { return {}; }
  Result<reach::Outcome> run(const reach::Place& /*place*/,
                             const reach::Command& command) override {
    ++commands;
    was_stopped = test::eventually([&] { return command.stop.stop_requested(); }, seconds(20));
    return reach::Outcome{.output = "0"};
  }
  std::vector<Result<reach::CpuSample>> cpu(const std::vector<reach::Place>& /*places*/) override {
    return {};
  }

  std::atomic<int> commands = 0;
  bool was_stopped = false;
};

TEST(Drain, a_leader_that_is_deposed_stops_its_hook_and_begins_no_other) {
  const auto instance = std::make_shared<DeposedLeader>();
  const Job job{.id = {Task::remove},
                .hook = Hook{{"remove"}},
                .drain = Drain{.command = {"drain"}},
                .may_be_removed = true};
  EXPECT_FALSE(run_job(job, {.reach = instance, .leadership = instance.get()}, {}).is_done());
  EXPECT_TRUE(instance->was_stopped);
  EXPECT_EQ(instance->commands, 1);
}

class ScriptedDrainer final : public Drainer {
 public:
  Result<uint64_t> drain(const Membership& membership, const std::stop_token& /*stop*/) override {
    told = membership;
    if (!remaining) throw std::runtime_error("no route");
    return *remaining;
  }
  Result<> undrain(const Membership& /*membership*/, const std::stop_token& /*stop*/) override {
    ++undrains;
    return {};
  }

  Membership told;
  std::optional<uint64_t> remaining;
  int undrains = 0;
};

TEST(Drain, an_embedder_can_drain_in_its_own_code) {
  const auto drainer = std::make_shared<ScriptedDrainer>();
  World world(nullptr, {{"mine", drainer}});
  world.found({.replicas = 2, .process = {.command = {"v1"}}, .drain = Drain{.handler = "other"}},
              0);
  world.scale(1);
  world.run_for(seconds(2));
  EXPECT_THAT(world.condition("Ready"), HasSubstr("no drain handler named other"));
  world.edit([](ProcessSet::Spec& spec) { spec.drain->handler = "mine"; });
  world.run_for(seconds(2));
  EXPECT_THAT(world.condition("Ready"), HasSubstr("no route"));
  EXPECT_EQ(drainer->told.replica.volume, world.runs["db-1"].volume);
  EXPECT_EQ(drainer->told.peers.at(0).name, "db-0");
  world.scale(2);
  world.settle();
  EXPECT_EQ(drainer->undrains, 1);
  drainer->remaining = 0;
  world.scale(1);
  world.settle();
  EXPECT_THAT(world.running(), ElementsAre("db-0"));
}

}  // namespace
}  // namespace keelson::set
