#include "store/archive/log.h"
#include "tests/tools/drill/rehearse/scene.h"

namespace keelson::test {
namespace {

using Replay = Recorded;

constexpr auto mode_is_not_broken = R"(objects.configmaps["default/app"].data.mode != "broken")";

TEST_F(Replay, stops_at_the_exact_revision_that_breaks_a_condition) {
  const Revision start = put_mode("app", "first");
  put_mode("other", "broken");
  plane.stop();
  plane.start();
  const Revision good = put_mode("app", "second");
  const Revision bad = put_mode("app", "broken");
  await_archived(put_mode("app", "mended"));

  const std::vector<std::string> words{"replay",       archive,    "--from",
                                       text_of(start), "--expect", mode_is_not_broken};
  const Json broken = drill_json(words, 2)["broken"];
  EXPECT_EQ(broken["revision"], bad.value);
  EXPECT_EQ(broken["held_until"], bad.value - 1);
  EXPECT_THAT(drill(words).out, testing::HasSubstr("data.mode: second -> broken"));

  const Json before = drill_json({"replay", archive, "--from", text_of(start), "--to",
                                  text_of(good), "--expect", mode_is_not_broken});
  EXPECT_EQ(before["to"], good.value);
  EXPECT_FALSE(before.contains("broken"));

  const Json at_once =
      drill_json({"replay", archive, "--from", text_of(bad), "--expect", mode_is_not_broken}, 2);
  EXPECT_EQ(at_once["broken"]["revision"], bad.value);
  EXPECT_EQ(at_once["revisions"], 0);
}

TEST_F(Replay, planners_see_each_revision_and_nothing_runs) {
  const Path file = scratch / "written";
  const Revision created = put_process("writer", {"sh", "-c", "touch $0; exec sleep 600", file});
  ASSERT_TRUE(eventually([&] { return exists(file); }));
  remove_process("writer");
  remove(file);
  await_archived(put_mode("app", "last"));

  const Json found = drill_json(
      {"replay", archive, "--expect", "!steps.exists(s, s.description.contains('touch'))"}, 2);
  EXPECT_EQ(found["broken"]["revision"], created.value);
  EXPECT_GT(drill_json({"replay", archive, "--expect", "size(objects.processes) <= 1"})["steps"],
            0);
  // The status says that it ran, which is no reason to plan a restart.
  drill_json({"replay", archive, "--expect",
              "!steps.exists(s, s.description.matches('^(Restart|Take it off)'))"});
  EXPECT_FALSE(exists(file));
}

TEST_F(Replay, goes_step_by_step_and_keeps_secrets_out) {
  const Revision start = put_mode("app", "first");
  for (const char* word : {"hunter2", "hunter3"}) {
    put(resource::types::secrets(), "Secret", "login",
        {{"metadata", {{"annotations", {{"copy", word}}}}}, {"stringData", {{"word", word}}}});
  }
  const Revision marked = put_mode("app", "\x1b[2J");
  await_archived(put_mode("app", "last"));

  const std::vector<std::string> words{"replay", archive, "--from", text_of(start), "--step"};
  EXPECT_THAT(drill(words, "\nq\n").out, testing::HasSubstr("Replayed 2 revisions"));
  const std::string all = drill(words).out;
  EXPECT_THAT(all, testing::HasSubstr(fmt::format("Revision {},", marked)));
  EXPECT_THAT(all, testing::HasSubstr("update  /keelson/resources/core/secrets/default/login"));
  const std::string stopped =
      drill_json({"replay", archive, "--expect", "size(objects.secrets) == 0"}, 2).dump();
  EXPECT_THAT(stopped, testing::HasSubstr("default/login"));
  for (const char* absent : {"hunter", "aHVudGVy", "\x1b"}) {
    EXPECT_THAT(all + stopped, testing::Not(testing::HasSubstr(absent)));
  }
}

TEST_F(Replay, a_namespace_named_secrets_hides_nothing) {
  plane.apply(R"({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "secrets"}})");
  plane.apply(R"({"apiVersion": "v1", "kind": "ConfigMap", "data": {"mode": "live"},
                  "metadata": {"name": "app", "namespace": "secrets"}})");
  await_archived(put_mode("app", "live"));
  drill_json({"replay", archive, "--expect",
              "changes.all(c, c.kind != 'configmaps' || c.after.data.mode == 'live')"});
}

TEST_F(Replay, names_mistakes) {
  const Revision first = put_mode("app", "first");
  const Revision second = put_mode("app", "second");
  await_archived(second);
  const auto refusal = [&](std::vector<std::string> words) {
    words.insert(words.begin(), {"replay", archive});
    const Finished finished = drill(std::move(words));
    EXPECT_EQ(finished.code, 1);
    return finished.err;
  };
  EXPECT_THAT(refusal({"--expect", "objcts.x"}), testing::HasSubstr("objcts"));
  EXPECT_THAT(refusal({"--expect", "revision"}), testing::HasSubstr("neither true nor false"));
  EXPECT_THAT(refusal({"--from", text_of(second), "--to", text_of(first)}),
              testing::HasSubstr("--to is before --from"));

  run_ok(plane.keelson({"backup", backup}));
  EXPECT_THAT(drill({"replay", backup}).err, testing::HasSubstr("is not an archive"));
  plane.stop();
  run_ok(plane.keelson({"restore", backup, "--replace"}));
  plane.start();
  const Revision later = put_mode("app", "third");
  await_archived(later);
  EXPECT_THAT(refusal({"--from", text_of(first), "--to", text_of(later)}),
              testing::HasSubstr("the history breaks off"));
}

// An archive of plain keys, with a second snapshot in the middle.
class ReplayKeys : public testing::Test {
 protected:
  void SetUp() override {
    site.archive.snapshot_interval = std::chrono::seconds(60);
    site.open();
    Archiver& archiver = site.start_archiver();
    must(archiver.flush());
    site.put("leased", "1", must(site.store->grant({}, std::chrono::hours(1))).id);
    site.put("a", "1");
    site.put("a", "2");
    site.put("b", "1");
    must(archiver.flush());
    site.clock->advance(std::chrono::seconds(120));
    ASSERT_TRUE(eventually([&] {
      site.put("c", "1");
      must(archiver.flush());
      return archiver.status().snapshots >= 2;
    }));
    erased = site.erase("b");
    site.close();
  }

  // Rewrites the first log with sound checksums, as a faulty archiver might have.
  void forge(const std::function<void(Entry&)>& change) {
    const Files files;
    const Path& directory = site.archive.directory;
    auto manifest = must(archive::read_manifest(files, directory / archive::manifest_name));
    archive::Segment& segment = manifest.segments.front();
    std::string log;
    must(archive::read_log(files, directory, segment, [&](archive::Record&& record) {
      for (Event& event : record.events) change(event.entry);
      if (!record.settings) archive::append_commit(log, record.events, record.leases);
      return true;
    }));
    segment.log_bytes = log.size();
    write_file(directory / segment.log_name(), log);
    write_file(directory / archive::manifest_name, archive::encode(manifest));
  }

  [[nodiscard]] Finished replay(const std::string& condition = "true") const {
    return run(
        {{keelson_binary(), "drill", "replay", site.archive.directory, "--expect", condition}});
  }

  Site site;
  Revision erased;
};

TEST_F(ReplayKeys, match_the_record_at_each_snapshot) {
  EXPECT_THAT(replay().out, testing::HasSubstr("3 keys, and 1 snapshot on the way"));
  EXPECT_THAT(replay("!('c' in keys) || 'b' in keys").out,
              testing::HasSubstr(fmt::format("first fails at revision {}", erased)));
}

TEST_F(ReplayKeys, a_log_with_a_wrong_value_is_caught_at_the_next_snapshot) {
  forge([](Entry& entry) { entry.value = entry.key == "b" ? "wrong" : entry.value; });
  const Finished finished = replay();
  EXPECT_EQ(finished.code, 1);
  EXPECT_THAT(finished.err, testing::HasSubstr("b has another value"));
}

TEST_F(ReplayKeys, a_log_that_lacks_a_write_is_caught_at_the_key_s_next) {
  forge([](Entry& entry) { entry.key = entry.key == "a" && entry.version == 1 ? "z" : entry.key; });
  EXPECT_THAT(replay().err,
              testing::HasSubstr("a is recorded at version 2, and replays to version 1"));
}

}  // namespace
}  // namespace keelson::test
