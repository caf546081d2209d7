// Every way to lose a volume, but for a hook that lies.
#include "controllers/volume/shelf.h"
#include "tests/controllers/set/world.h"

namespace keelson::set {
namespace {

using resource::Propagation;

void edit_volume(World& world, const std::string& name,
                 const std::function<void(VolumeObject&)>& change) {
  must(world.bed->objects<volume::Volume>().update(name, change));
}

TEST(Volumes, outlive_their_set_and_serve_the_next_of_that_name) {
  for (const Propagation how :
       {Propagation::background, Propagation::foreground, Propagation::orphan}) {
    World world;
    world.found(database(2, true));
    must(world.bed->objects<ProcessSet>().remove("db", how));
    world.settle();
    EXPECT_EQ(world.runs.size(), how == Propagation::orphan ? 2 : 0);
    world.create(database(2, true));
    world.settle();
    EXPECT_EQ(must(world.summary()), "2 run, 2 members, 0 draining, 0 keys lost, 2 volumes");
    EXPECT_THAT(world.happenings, Not(Contains("bootstrap db-0")));
    world.scale(1);
    world.settle();
    EXPECT_EQ(must(world.summary()), "1 run, 1 members, 0 draining, 0 keys lost, 1 volumes");
  }
}

TEST(Volumes, a_smaller_set_of_the_same_name_prunes_nothing_and_reports_the_rest) {
  World world;
  world.found(database(3));
  world.scale(2);
  world.settle();
  must(world.bed->objects<ProcessSet>().remove("db"));
  world.create(database(1, true));
  world.settle();
  EXPECT_THAT(world.condition("PruningStopped"), HasSubstr("True NotOwned"));
  EXPECT_THAT(world.set().status.forgotten, ElementsAre("db-1"));
  EXPECT_EQ(World::keys_in(world.members["db-1"]), 2);
  EXPECT_EQ(world.volume("db-2").value().status.phase, Phase::removed);
}

TEST(Volumes, a_deleted_namespace_erases_nothing_and_a_restore_gives_the_data_back) {
  World world;
  const resource::Type& namespaces = resource::types::namespaces();
  ASSERT_TRUE(world.bed->client().create(namespaces, {{"metadata", {{"name", "team"}}}}));
  must(world.bed->objects<ProcessSet>("team").create(SetObject("db", database(1, true))));
  world.settle();
  const Path data = world.runs["db-0"].volume;
  test::write_file(data / "key", "precious");
  const auto backup = must(world.bed->backup());
  ASSERT_TRUE(world.bed->client().remove({namespaces, "", "team"}));
  world.settle();
  EXPECT_THAT(must(world.bed->objects<volume::Volume>("team").list()), IsEmpty());
  EXPECT_EQ(test::read_file(data / "key"), "precious");
  EXPECT_THAT(world.bed->runtime().stats(),
              Contains(testing::Field(&controllers::ControllerStats::strays,
                                      Contains(HasSubstr(data.native())))));
  must(world.bed->restore(backup));
  world.settle();
  EXPECT_EQ(world.runs["db-0"].volume, data);
}

TEST(Volumes, a_deleted_one_stays_with_its_process_and_its_data_is_kept_after_that) {
  World world;
  world.found({.replicas = 1, .process = {.command = {"v1"}}});
  const Path data = world.runs["db-0"].volume;
  must(world.bed->objects<volume::Volume>().remove("db-0"));
  world.edit([](ProcessSet::Spec& spec) { spec.process.command = {"v2"}; });
  world.run_for(seconds(5));
  EXPECT_EQ(world.runs["db-0"].program, "v2");
  EXPECT_EQ(world.runs["db-0"].volume, data);
  must(world.bed->objects<process::Process>().remove("db-0"));
  world.settle();
  EXPECT_NE(world.runs.at("db-0").volume, data);
  EXPECT_EQ(World::keys_in(data), 2);
}

TEST(Volumes, a_deleted_one_stays_for_a_program_that_starts_just_before_its_release) {
  World world;
  world.found(database(2));
  World::Run run = world.runs["db-1"];
  run.uid = world.runs["db-0"].uid;  // So that no sweep stops it.
  world.scale(1);
  world.settle();
  world.when("Keep the data in " + run.volume.native(), [&] { world.runs["db-1"] = run; });
  must(world.bed->objects<volume::Volume>().remove("db-1"));
  world.run_for(seconds(5));
  EXPECT_TRUE(world.volume("db-1"));
  ASSERT_EQ(world.runs.erase("db-1"), 1);
  world.settle();
  EXPECT_FALSE(world.volume("db-1"));
}

TEST(Volumes, a_member_does_not_start_on_a_directory_that_has_gone) {
  for (const bool with_record : {false, true}) {
    World world;
    world.found(database(1));
    const Path data = world.runs["db-0"].volume;
    const Path gone = with_record ? data.parent_path() : data;
    std::filesystem::rename(gone, world.disk / "elsewhere");
    world.runs.clear();
    must(world.bed->restart());
    world.run_for(seconds(30));
    EXPECT_THAT(world.running(), IsEmpty());
    EXPECT_THAT(world.condition("Ready"), HasSubstr("is gone. Put it back"));
    std::filesystem::rename(world.disk / "elsewhere", gone);
    world.settle();
    EXPECT_EQ(must(world.summary()), "1 run, 1 members, 0 draining, 0 keys lost, 1 volumes");
  }
}

TEST(Volumes, wait_for_a_directory_that_is_missing_until_the_spec_is_mended) {
  World world;
  ProcessSet::Spec spec = database(1);
  spec.volume_directory = world.disk / "unmounted";
  world.create(spec);
  world.run_for(seconds(1));
  EXPECT_THAT(world.condition("Ready"), HasSubstr("unmounted does not exist"));
  world.edit([&](ProcessSet::Spec& now) { now.volume_directory = world.disk.path(); });
  world.settle();
  EXPECT_EQ(world.runs.at("db-0").volume.parent_path(), world.disk.path());
}

TEST(Pruning, stops_at_a_volume_that_is_not_the_sets_or_has_conflicting_labels) {
  const std::vector<std::pair<const char*, const char*>> faults = {
      {set_uid_label, "NotOwned"}, {set_label, "Conflicting"}, {ordinal_label, "Conflicting"}};
  World world;
  world.found(database(3), 0);
  world.scale(1);
  world.settle();
  const auto labels = world.volume("db-2").value().metadata.labels;
  for (const auto& [label, reason] : faults) {
    edit_volume(world, "db-2", [&, label = label](VolumeObject& volume) {
      volume.metadata.labels = labels;
      volume.metadata.labels[label] = "1";
    });
    world.edit([](ProcessSet::Spec& spec) { spec.prune_volumes = true; });
    world.settle();
    EXPECT_THAT(world.condition("PruningStopped"), HasSubstr(reason));
    EXPECT_EQ(must(world.summary()), "1 run, 1 members, 0 draining, 0 keys lost, 3 volumes");
  }
  edit_volume(world, "db-2", [&](VolumeObject& volume) { volume.metadata.labels = labels; });
  world.settle();
  EXPECT_EQ(must(world.summary()), "1 run, 1 members, 0 draining, 0 keys lost, 1 volumes");
  EXPECT_EQ(world.condition("PruningStopped"), "");
}

TEST(Pruning, is_refused_if_the_count_is_raised_after_it_was_planned) {
  World world;
  world.found(database(2, true));
  const Path data = world.runs["db-1"].volume;
  world.when("Erase the volume of db-1", [&] {
    test::write_file(data / "identity", "");
    world.scale(2);
  });
  world.scale(1);
  world.settle();
  EXPECT_TRUE(std::filesystem::exists(data / "identity"));
  EXPECT_EQ(must(world.summary()), "2 run, 2 members, 0 draining, 0 keys lost, 2 volumes");
}

TEST(Pruning, waits_for_a_run_that_has_outlived_its_object) {
  World world;
  world.found(database(2));
  const World::Run run = world.runs["db-1"];
  world.scale(1);
  world.settle();
  world.runs["db-1"] = run;
  world.runs["db-1"].uid = world.runs["db-0"].uid;  // So that no sweep stops it.
  world.edit([](ProcessSet::Spec& spec) { spec.prune_volumes = true; });
  world.run_for(seconds(10));
  EXPECT_TRUE(std::filesystem::exists(run.volume));
  world.runs.erase("db-1");
  world.settle();
  EXPECT_FALSE(std::filesystem::exists(run.volume));
}

TEST(Pruning, the_disk_refuses_to_erase_a_member) {
  World world;
  world.found(database(1));
  const Path data = world.runs["db-0"].volume;
  must(world.bed->objects<ProcessSet>().remove("db"));
  world.settle();
  edit_volume(world, "db-0", [](VolumeObject& volume) {
    volume.spec.request = {volume.status.data_id, volume.status.serial, Phase::erased, true};
  });
  world.settle();
  EXPECT_EQ(World::keys_in(data), 2);
}

TEST(Pruning, follows_no_link_and_gets_into_read_only_directories) {
  const test::ScratchDir scratch;
  test::write_file(scratch / "outside/file", "kept");
  test::write_file(scratch / "data/sealed/file", "");
  std::filesystem::create_directory_symlink(scratch / "outside", scratch / "data/link");
  std::filesystem::permissions(scratch / "data/sealed", std::filesystem::perms::none);
  must(volume::erase_tree(scratch / "data"));
  EXPECT_FALSE(std::filesystem::exists(scratch / "data"));
  EXPECT_EQ(test::read_file(scratch / "outside/file"), "kept");
}

TEST(Shelf, a_copy_of_the_data_directory_never_reaches_the_originals_data) {
  const test::ScratchDir scratch;
  const Key inside{"default", "inside"};
  const Key outside{"default", "outside"};
  const volume::Shelf shelf(scratch / "original");
  for (const Key& key : {inside, outside}) {
    const volume::Volume::Spec spec{.directory = key == outside ? scratch.path() : ""};
    must(shelf.change(key, [&](auto& record) { return shelf.begin_anew(key, spec, record); }));
  }
  std::filesystem::copy(scratch / "original", scratch / "copy",
                        std::filesystem::copy_options::recursive);
  const volume::Shelf copy(scratch / "copy");
  EXPECT_THAT(must(copy.find(inside)).native(), HasSubstr("/copy/"));
  EXPECT_FALSE(copy.find(outside));
  std::filesystem::remove_all(scratch / "original");  // So it was a move.
  EXPECT_TRUE(copy.find(outside));
}

TEST(Restore, a_forgotten_replica_keeps_its_data_is_reported_and_can_come_back) {
  World world;
  world.found(database(2, true), 4);
  const auto backup = must(world.bed->backup());
  world.scale(3);
  world.settle();
  must(world.bed->restore(backup));
  world.settle();
  EXPECT_THAT(world.running(), ElementsAre("db-0", "db-1"));
  EXPECT_THAT(world.condition("ForgottenReplicas"), HasSubstr("not running: db-2."));
  EXPECT_THAT(world.condition("Ready"), HasSubstr("True ForgottenReplicas"));
  EXPECT_EQ(World::keys_in(world.volume("db-2").value().status.path), 1);
  world.scale(1);
  world.settle();
  EXPECT_THAT(world.condition("Ready"), HasSubstr("cannot leave while db-2 is forgotten"));
  world.scale(3);
  world.settle();
  EXPECT_EQ(must(world.summary()), "3 run, 3 members, 0 draining, 0 keys lost, 3 volumes");
  EXPECT_EQ(world.condition("ForgottenReplicas"), "");
}

TEST(Restore, a_replica_that_is_placed_elsewhere_has_its_old_data_reported) {
  World world;
  world.found(database(2), 4);
  world.scale(3);
  const auto backup = must(world.bed->backup());
  world.settle();
  const VolumeObject old = world.volume("db-2").value();
  must(world.bed->restore(backup));
  // With no labels it gets no Process, which this world would run here wherever its Volume is.
  must(world.bed->objects<volume::Volume>().create(VolumeObject("db-2")));
  world.run_for(seconds(3));
  edit_volume(world, "db-2", [](VolumeObject& volume) { volume.spec.node = "there"; });
  world.run_for(seconds(3));

  const std::string aside = "db-2." + old.status.data_id;
  ASSERT_THAT(world.set().status.forgotten, ElementsAre(aside));
  EXPECT_THAT(world.condition("ForgottenReplicas"), HasSubstr("on another node: " + aside));
  EXPECT_EQ(world.volume(aside).value().status.path, old.status.path);
  must(world.bed->objects<volume::Volume>().remove(aside));
  world.run_for(seconds(3));
  must(world.bed->restart());
  world.run_for(seconds(3));
  EXPECT_THAT(world.set().status.forgotten, IsEmpty());
  EXPECT_EQ(World::keys_in(old.status.path), 1);
}

TEST(Restore, a_removed_replica_does_not_rejoin_on_its_old_data) {
  for (const bool prune : {false, true}) {
    World world;
    world.found(database(2, prune));
    const auto backup = must(world.bed->backup());
    world.scale(1);
    world.settle();
    must(world.bed->restore(backup));
    world.settle();
    EXPECT_EQ(must(world.summary()), "2 run, 2 members, 0 draining, 0 keys lost, 2 volumes");
  }
}

TEST(Restore, a_forgotten_drain_is_called_off) {
  World world;
  world.found(database(2), 4);
  const auto backup = must(world.bed->backup());
  world.scale(1);
  world.run_until("drain db-1");
  must(world.bed->restore(backup));
  world.settle();
  EXPECT_EQ(must(world.summary()), "2 run, 2 members, 0 draining, 0 keys lost, 2 volumes");
}

// The backups hold a removal at each of its stages, and the disk a later member of the same name.
TEST(Restore, an_old_order_to_remove_or_erase_never_hits_newer_data) {
  World world;
  world.found(database(2, true), 1);
  world.scale(1);
  std::vector<controllers::Testbed::Backup> backups;
  while (world.volume("db-1")) {
    if (!must(world.bed->runtime().turn())) world.run_for(seconds(1));
    if (!world.bed->take_steps().empty()) backups.push_back(must(world.bed->backup()));
  }
  ASSERT_GT(backups.size(), 10);
  for (const auto backup : backups) {
    world.scale(2);
    world.settle();
    ASSERT_EQ(must(world.summary()), "2 run, 2 members, 0 draining, 0 keys lost, 2 volumes")
        << "before backup " << backup.number;
    world.forced["drain"] = {"down", 1};  // So only the disk can tell that it has data.
    must(world.bed->restore(backup));
    world.run_for(seconds(3));
    world.forced.clear();
  }
}

}  // namespace
}  // namespace keelson::set
