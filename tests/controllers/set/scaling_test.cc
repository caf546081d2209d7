#include "tests/controllers/set/world.h"

namespace keelson::set {
namespace {

TEST(Scaling, replicas_start_and_join_one_at_a_time) {
  World world;
  world.create(database(3));
  world.settle();
  EXPECT_THAT(world.happenings, ElementsAre("start db-0", "bootstrap db-0", "start db-1",
                                            "join db-1", "start db-2", "join db-2"));
  EXPECT_EQ(world.last_variables["KEELSON_PEERS"], "db-0 db-1");
  EXPECT_EQ(world.last_variables["KEELSON_PEERS_CLIENT"], "127.0.0.1:7000 127.0.0.1:7001");
  EXPECT_EQ(world.last_variables["KEELSON_MEMBER_CLIENT_ADDRESS"], "127.0.0.1:7002");
  EXPECT_EQ(world.set().status.ready_replicas, 3);
  EXPECT_EQ(must(world.summary()), "3 run, 3 members, 0 draining, 0 keys lost, 3 volumes");
}

TEST(Scaling, founders_that_need_each_other_start_together) {
  World world;
  world.sick = {"db-0", "db-1"};
  ProcessSet::Spec spec = database(3);
  spec.bootstrap->replicas = 2;
  spec.bootstrap->when = spec.join->when = Readiness::running;
  world.create(spec);
  world.settle();
  EXPECT_THAT(world.happenings,
              ElementsAre("start db-0", "start db-1", "bootstrap db-0", "join db-1"));
  EXPECT_EQ(world.set().status.running_replicas, 2);
  EXPECT_EQ(world.set().status.ready_replicas, 0);
  world.set_sick("db-0", false);
  world.set_sick("db-1", false);
  EXPECT_EQ(world.set().status.ready_replicas, 3);
}

TEST(Scaling, nothing_is_added_or_taken_away_while_a_member_is_unhealthy) {
  World world;
  world.found(database(3));
  world.set_sick("db-0", true);
  world.scale(4);
  world.settle();
  EXPECT_THAT(world.condition("Ready"), HasSubstr("ScaleUpBlocked: db-3 cannot start until db-0"));
  world.scale(2);
  world.settle();
  EXPECT_THAT(world.condition("Ready"),
              HasSubstr("ScaleDownBlocked: db-2 cannot leave until db-0"));
  EXPECT_THAT(world.happenings, IsEmpty());
}

TEST(Scaling, the_highest_is_drained_removed_and_stopped_before_the_next) {
  World world;
  world.found(database(3));
  const Path kept = world.runs["db-2"].volume;
  world.scale(1);
  world.settle();
  EXPECT_THAT(world.happenings, ElementsAre("drain db-2", "remove db-2", "stop db-2", "drain db-1",
                                            "remove db-1", "stop db-1"));
  EXPECT_EQ(must(world.summary()), "1 run, 1 members, 0 draining, 0 keys lost, 3 volumes");
  EXPECT_TRUE(std::filesystem::exists(kept));
}

TEST(Scaling, a_removed_replica_returns_on_an_empty_volume_and_its_old_data_is_kept) {
  World world;
  world.found(database(2));
  const Path old = world.runs["db-1"].volume;
  world.scale(1);
  world.settle();
  test::write_file(old / "identity", "stale");
  world.scale(2);
  world.settle();
  EXPECT_EQ(must(world.summary()), "2 run, 2 members, 0 draining, 0 keys lost, 2 volumes");
  EXPECT_EQ(test::read_file(old / "identity"), "stale");
  EXPECT_THAT(world.volume("db-1").value().status.kept, ElementsAre(old));
}

TEST(Scaling, with_no_hooks_a_set_comes_back_from_zero_on_its_data_even_with_pruning_on) {
  World world;
  world.found({.replicas = 2, .process = {.command = {"v1"}}, .prune_volumes = true});
  world.scale(0);
  world.settle();
  EXPECT_THAT(world.happenings, ElementsAre("stop db-1", "stop db-0"));
  EXPECT_THAT(world.condition("PruningStopped"), HasSubstr("NotDrained"));
  EXPECT_EQ(world.condition("ForgottenReplicas"), "");
  world.scale(2);
  world.settle();
  EXPECT_EQ(must(world.summary()), "2 run, 2 members, 0 draining, 0 keys lost, 2 volumes");
}

TEST(Scaling, the_last_replica_stays_while_it_has_data) {
  World world;
  world.found(database(2, true));
  world.scale(0);
  world.run_for(seconds(30));
  EXPECT_THAT(world.condition("DrainStalled"), HasSubstr("True NoProgress"));
  EXPECT_THAT(world.running(), ElementsAre("db-0"));
  EXPECT_EQ(world.keys_served(), 4);
}

TEST(Scaling, a_replica_that_never_joined_is_stopped_without_a_drain) {
  World world;
  world.found(database(1, true));
  world.sick = {"db-1"};
  world.scale(3);
  world.settle();
  world.scale(1);
  world.settle();
  EXPECT_THAT(world.happenings, ElementsAre("start db-1", "stop db-1"));
  EXPECT_EQ(must(world.summary()), "1 run, 1 members, 0 draining, 0 keys lost, 2 volumes");
}

TEST(Scaling, only_members_are_in_service_and_labels_follow_the_spec) {
  World world;
  ProcessSet::Spec spec = database(2);
  spec.replica_labels = {{"app", "db"}, {"tier", "gold"}};
  world.found(spec);
  const auto labels = [&](const std::string& name) {
    return must(world.bed->objects<process::Process>().get(name)).value().metadata.labels;
  };
  world.forced = {{"join", {"not yet", 1}}, {"drain", {"1"}}};
  world.scale(3);
  world.run_for(seconds(2));
  EXPECT_THAT(world.condition("Ready"),
              HasSubstr("join hook of db-2 failed: it exited with 1: not"));
  EXPECT_EQ(labels("db-2")[serving_label], "false");
  world.forced.erase("join");
  world.settle();
  EXPECT_FALSE(labels("db-2").contains(serving_label));
  world.edit([](ProcessSet::Spec& now) {
    now.replicas = 2;
    now.replica_labels.erase("tier");
  });
  world.run_for(seconds(2));
  EXPECT_EQ(labels("db-2")[serving_label], "false");
  EXPECT_EQ(labels("db-0"), (std::map<std::string, std::string>{
                                {"app", "db"}, {ordinal_label, "0"}, {set_label, "db"}}));
}

TEST(Rolling, one_replica_at_a_time_from_the_highest) {
  World world;
  world.found(database(3));
  world.edit([](ProcessSet::Spec& spec) { spec.process.command = {"v2"}; });
  world.settle();
  EXPECT_THAT(world.happenings, ElementsAre("stop db-2", "start db-2", "stop db-1", "start db-1",
                                            "stop db-0", "start db-0"));
  EXPECT_GE(world.runs["db-1"].started, world.runs["db-2"].started + seconds(1));
  EXPECT_EQ(must(world.summary()), "3 run, 3 members, 0 draining, 0 keys lost, 3 volumes");
}

TEST(Rolling, halts_on_a_replica_that_is_not_ready_and_goes_on_once_the_template_is_mended) {
  World world;
  world.found(database(3));
  world.edit([](ProcessSet::Spec& spec) { spec.process.command = {"broken"}; });
  world.settle();
  world.set_sick("db-0", true);  // Not even one that is down gets the doubtful template.
  world.settle();
  EXPECT_THAT(world.happenings, ElementsAre("stop db-2", "start db-2"));
  world.set_sick("db-0", false);
  EXPECT_THAT(world.condition("Ready"), HasSubstr("the update waits until db-2 is healthy"));
  EXPECT_EQ(world.set().status.updated_replicas, 1);
  world.edit([](ProcessSet::Spec& spec) { spec.process.command = {"v2"}; });
  world.settle();
  for (const auto& [name, run] : world.runs) EXPECT_EQ(run.program, "v2") << name;
}

// cockroachdb/cockroach-operator#1138
TEST(Reported, scaling_back_up_leaves_no_member_draining) {
  for (const bool is_stalled : {false, true}) {
    World world;
    world.found(database(5, true), 4);
    const Path before = world.runs["db-4"].volume;
    world.scale(3);
    world.run_until("drain db-4");
    if (is_stalled) {
      world.forced["drain"] = {"3"};
      world.run_for(seconds(20));
      ASSERT_THAT(world.condition("DrainStalled"), HasSubstr("True"));
    }
    world.scale(5);
    world.settle();
    EXPECT_THAT(world.happenings, ElementsAre("drain db-4", "undrain db-4", "join db-4"));
    EXPECT_EQ(must(world.summary()), "5 run, 5 members, 0 draining, 0 keys lost, 5 volumes");
    EXPECT_EQ(world.runs["db-4"].volume, before);
    EXPECT_THAT(world.condition("DrainStalled"), HasSubstr("False"));
  }
}

// cockroachdb/cockroach-operator#1151
TEST(Reported, a_replica_that_is_down_for_an_update_comes_back_to_be_drained) {
  for (const std::string program : {"v2", "broken"}) {
    World world;
    world.found(database(4, true));
    const Path volume = world.runs["db-3"].volume;
    world.when("stop db-3", [&] { world.scale(3); });
    world.edit([&](ProcessSet::Spec& spec) { spec.process.command = {program}; });
    world.settle();
    if (program == "broken") {
      EXPECT_THAT(world.condition("Ready"), HasSubstr("ScaleDownBlocked: db-3 cannot be drained"));
      EXPECT_EQ(World::keys_in(volume), 2);
      world.edit([&](ProcessSet::Spec& spec) { spec.process.command = {"v2"}; });
      world.settle();
    }
    EXPECT_THAT(world.happenings, Contains("drain db-3"));
    EXPECT_EQ(must(world.summary()), "3 run, 3 members, 0 draining, 0 keys lost, 3 volumes");
  }
}

// cockroachdb/cockroach-operator#1152
TEST(Reported, a_member_that_is_already_gone_counts_as_removed) {
  for (const bool prune : {false, true}) {
    World world;
    world.found(database(5, prune), 1);
    const Path volume = world.runs["db-4"].volume;
    world.scale(4);
    world.run_until("remove db-4");
    ASSERT_EQ(world.volume("db-4").value().spec.request.value().phase, Phase::removing);
    must(world.bed->restart());
    world.settle();
    EXPECT_EQ(must(world.summary()),
              fmt::format("4 run, 4 members, 0 draining, 0 keys lost, {} volumes", prune ? 4 : 5));
    EXPECT_EQ(std::filesystem::exists(volume), !prune);
  }
}

}  // namespace
}  // namespace keelson::set
