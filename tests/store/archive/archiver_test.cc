#include <algorithm>
#include <random>
#include <set>

#include "store/faults/fault_files.h"
#include "tests/support/past/site.h"

namespace keelson::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

class Archiving : public testing::Test {
 protected:
  Archiver& start() {
    site.open();
    must(site.start_archiver().flush());
    return *site.archiver;
  }

  Result<std::unique_ptr<Image>> open_at(std::optional<Moment> at = {}) {
    return open_archive(site.archive.directory, {.at = at});
  }
  Values values_at(std::optional<Moment> at = {}) { return values_of(*must(open_at(at))); }
  size_t timelines() { return must(verify_archive(Files(), site.archive.directory)).size(); }

  // Writes a key, and waits for the snapshot that is then due.
  Revision put_and_snapshot(const std::string& value) {
    const Revision revision = site.put("k", value);
    site.clock->advance(site.archive.snapshot_interval);
    const auto has_snapshot = [&](const auto& file) {
      const auto image =
          file.path().extension() == ".snapshot" ? verify({file.path()}) : Verified();
      return image && image->latest.revision >= revision;
    };
    EXPECT_TRUE(eventually([&] {
      must(site.archiver->flush());
      return std::ranges::any_of(std::filesystem::directory_iterator(site.archive.directory),
                                 has_snapshot);
    }));
    site.close();
    start();
    return revision;
  }

  Site site;
};

TEST_F(Archiving, restores_every_revision_and_time_across_snapshots_and_restarts) {
  site.archive.min_log_bytes = 1;
  start();
  std::mt19937_64 random(seed());
  std::vector<std::tuple<Revision, Time, Contents>> states;
  for (int step = 0; step < 60; ++step) {
    const std::string key = std::to_string(random() % 6);
    if (random() % 4 == 0) {
      site.erase(key);
    } else {
      must(site.store->commit(Txn{}.put(key, std::string(random() % 9000, 'v')).put("n", key)));
    }
    states.emplace_back(site.store->head(), site.clock->now(), contents_of(*site.store));
    if (step % 20 == 19) start();
    if (step % 3 == 0) must(site.archiver->flush());
  }
  EXPECT_GT(site.archiver->status().snapshots, 1);
  site.destroy();
  EXPECT_EQ(timelines(), 1);
  for (const auto& [revision, time, contents] : states) {
    EXPECT_TRUE(contents_of(*must(open_at(revision))) == contents) << revision.value;
    EXPECT_TRUE(contents_of(*must(open_at(time))) == contents) << revision.value;
  }
  EXPECT_EQ(must(open_at())->info().keys, std::get<Contents>(states.back()).size());
}

TEST_F(Archiving, keeps_leases_and_users) {
  start();
  const Lease lease = must(site.store->grant({}, 77s));
  site.put("leased", "v", lease.id);
  must(site.store->change_settings({{"authUsers/a", "1"}}));
  must(site.archiver->flush());
  const Time earlier = site.clock->now();
  must(site.store->change_settings({{"authUsers/a", std::nullopt}, {"authUsers/b", "2"}}));
  site.destroy();
  EXPECT_EQ(must(open_at(earlier))->info().settings, (Settings{{"authUsers/a", "1"}}));
  must(site.restore({site.archive.directory}));
  EXPECT_EQ(site.open().settings(), (Settings{{"authUsers/b", "2"}}));
  EXPECT_EQ(must(site.store->lease(lease.id, false)).ttl, 77s);
}

TEST_F(Archiving, refuses_moments_that_it_does_not_have) {
  start();
  const Revision first = site.store->head();
  const Revision last_of_run = site.put("a", "1");
  start();
  const Revision empty_start = site.store->head();
  const Revision head = site.put("a", "2");
  site.close();
  EXPECT_EQ(values_at(first), Values());
  EXPECT_EQ(values_at(empty_start), (Values{{"a", "1"}}));
  for (const Revision missing : {first.previous(), last_of_run.next(), head.next()}) {
    EXPECT_EQ(code_of(open_at(missing)), Code::not_found);
  }
  EXPECT_THAT(message_of(open_at(FakeClock::start - 1s)), HasSubstr("the archive starts at"));
}

// benbjohnson/litestream#781
TEST_F(Archiving, goes_on_after_each_restore_and_keeps_the_lost_futures_apart) {
  start();
  const Revision first = site.put("a", "1");
  const Revision lost = site.put("lost", "1");
  site.destroy();
  site.clock->advance(1h);
  const Time downtime = site.clock->now();
  EXPECT_GT(must(site.restore({site.archive.directory, first})).head, lost);
  start();
  const Revision second = site.put("b", "2");
  site.destroy();
  EXPECT_GT(must(site.restore({site.archive.directory})).head, second);
  start();

  EXPECT_EQ(values_of(*site.store), (Values{{"a", "1"}, {"b", "2"}}));
  EXPECT_EQ(values_at(lost), (Values{{"a", "1"}, {"lost", "1"}}));
  EXPECT_EQ(values_at(second), values_of(*site.store));
  EXPECT_THAT(message_of(open_at(downtime)),
              HasSubstr(fmt::format("breaks off at revision {}", lost)));
  EXPECT_EQ(timelines(), 3);
}

TEST_F(Archiving, lifts_a_copied_back_store_above_all_that_the_archive_has_seen) {
  start();
  site.put("a", "1");
  site.close();
  copy_over(site.options.directory, site.scratch / "copy");
  site.clock->advance(24h * 365);
  start();
  const Revision lost = site.put("lost", "1");
  site.close();
  copy_over(site.scratch / "copy", site.options.directory);
  site.clock->set(Time());
  start();
  EXPECT_GT(site.put("b", "2"), lost);
  site.close();
  EXPECT_EQ(values_at(), (Values{{"a", "1"}, {"b", "2"}}));
}

TEST_F(Archiving, refuses_a_time_that_the_clock_read_twice) {
  start();
  for (const char* value : {"first", "second"}) {
    site.clock->set(FakeClock::start + 1h);
    start();
    site.put("a", value);
    site.clock->advance(10s);
    site.put("b", value);
  }
  site.close();
  EXPECT_THAT(message_of(open_at(FakeClock::start + 1h + 5s)), HasSubstr("twice"));
}

TEST_F(Archiving, keeps_another_store_and_a_second_server_out) {
  start();
  const Path backup = site.backup();
  Site other;
  other.archive = site.archive;
  must(other.restore({backup}));
  other.open();
  EXPECT_EQ(code_of(other.start_archiver().flush()), Code::in_use);

  other.destroy();
  site.close();
  const auto before = files_under(site.archive.directory);
  other.open();
  other.put("foreign", "v");
  EXPECT_THAT(message_of(other.start_archiver().flush()), HasSubstr("belongs to store"));
  other.close();
  EXPECT_EQ(files_under(site.archive.directory), before);
}

TEST_F(Archiving, reports_an_absent_archive_and_catches_up) {
  start();
  const Path away = site.scratch / "away";
  rename(site.archive.directory, away);
  create_directory(site.archive.directory);  // What is left when a disk is unmounted.
  const Revision meanwhile = site.put("a", "1");
  EXPECT_FALSE(site.archiver->flush());
  site.open();
  EXPECT_THAT(message_of(site.start_archiver().flush()), HasSubstr("is not there"));
  EXPECT_TRUE(site.archiver->status().failure);
  EXPECT_GT(site.archiver->status().lag, 0s);
  site.put("a", "2");

  rename(away, site.archive.directory);
  must(site.archiver->flush());
  EXPECT_FALSE(site.archiver->status().failure);
  EXPECT_EQ(site.archiver->status().lag, 0s);
  EXPECT_EQ(values_at(meanwhile), (Values{{"a", "1"}}));
  EXPECT_EQ(timelines(), 1);
}

TEST_F(Archiving, loses_nothing_to_a_compaction_at_the_head) {
  start();
  const Revision replaced = site.put("a", "1");
  site.put("a", "2");
  must(site.store->compact(site.put("a", "3")));
  must(site.store->reclaim());
  site.close();
  EXPECT_EQ(values_at(replaced), (Values{{"a", "1"}}));
}

TEST_F(Archiving, starts_a_timeline_if_history_was_compacted_while_it_was_off) {
  start();
  site.open();
  const Revision missed = site.put("a", "1");
  site.put("a", "2");
  must(site.store->compact(site.put("a", "3")));
  start();
  EXPECT_EQ(values_at(), (Values{{"a", "3"}}));
  EXPECT_EQ(code_of(open_at(missed)), Code::not_found);
  EXPECT_EQ(timelines(), 2);
}

TEST_F(Archiving, removes_only_what_is_past_retention) {
  site.archive.retention = 20h;
  start();
  std::vector<Revision> revisions;
  revisions.reserve(8);
  for (int index = 0; index < 8; ++index) {
    revisions.push_back(put_and_snapshot(std::to_string(index)));
  }
  EXPECT_EQ(values_at(site.clock->now() - 20h), (Values{{"k", "4"}}));
  EXPECT_EQ(code_of(open_at(revisions[1])), Code::not_found);
  EXPECT_FALSE(exists(site.archive.directory / "0000000001.snapshot"));

  site.clock->advance(24h * 1000);
  must(site.archiver->flush());
  EXPECT_EQ(site.archiver->status().snapshots, 2);
  EXPECT_EQ(values_at(), (Values{{"k", "7"}}));
}

TEST_F(Archiving, writes_nothing_while_the_store_is_idle) {
  start();
  site.put("a", "1");
  must(site.archiver->flush());
  const auto before = files_under(site.archive.directory);
  const auto written = last_write_time(site.archive.directory);
  for (int round = 0; round < 20; ++round) must(site.archiver->flush());
  EXPECT_EQ(files_under(site.archive.directory), before);
  EXPECT_EQ(last_write_time(site.archive.directory), written);
}

// The fault file system passes on what lies outside its root, so here only the archive suffers.
class ArchiveDisk : public Archiving {
 protected:
  void SetUp() override {
    create_directory(site.archive.directory);
    disk = make_fault_files(site.archive.directory, seed());
    site.options.files = disk->files();
    start();
  }

  void expect_to_catch_up() {
    EXPECT_TRUE(eventually([&] { return site.archiver->flush().has_value(); }));
    EXPECT_TRUE(contents_of(*must(open_at())) == contents_of(*site.store));
    EXPECT_EQ(timelines(), 1);
  }

  std::shared_ptr<FaultFiles> disk;
};

TEST_F(ArchiveDisk, that_is_full_stops_no_commit) {
  disk->set_free_bytes(100);
  site.put_many("k", 20, std::string(1000, 'v'));
  EXPECT_EQ(code_of(site.archiver->flush()), Code::disk_full);
  site.put("a", "1");
  disk->set_free_bytes(uint64_t{1} << 30);
  expect_to_catch_up();
}

TEST_F(ArchiveDisk, that_fails_a_sync_is_written_again) {
  disk->fail_syncs(1, ".log");
  site.put("a", "1");
  EXPECT_EQ(code_of(site.archiver->flush()), Code::io);
  EXPECT_EQ(site.archiver->status().failures, 1);
  expect_to_catch_up();
}

TEST_F(ArchiveDisk, that_hangs_stops_no_commit) {
  site.archive.ship_interval = 5ms;
  start();
  disk->hold_syncs(true);
  site.put("a", "1");
  EXPECT_TRUE(eventually([&] { return disk->waiting_syncs() > 0; }));
  for (int write = 0; write < 40; ++write) site.put("big", std::string(1 << 20, 'v'));
  EXPECT_GT(site.archiver->status().lag, 0s);
  EXPECT_LT(site.archiver->status().revision, site.store->head());
  disk->hold_syncs(false);
  expect_to_catch_up();
}

TEST_F(Archiving, verify_finds_a_flipped_bit_a_cut_or_a_loss_in_each_file) {
  start();
  put_and_snapshot("1");
  site.put("k", "2");
  site.close();
  const Path copy = site.scratch / "copy";
  std::set<std::string> kinds;
  for (const auto& [name, hash] : files_under(site.archive.directory)) {
    if (name == "lock") continue;
    kinds.insert(Path(name).extension());
    const uint64_t size = file_size(site.archive.directory / name);
    const std::vector<std::function<void()>> damages = {
        [&] { must(flip_bit(copy / name, 0)); }, [&] { must(flip_bit(copy / name, size / 2)); },
        [&] { must(flip_bit(copy / name, size - 1)); }, [&] { resize_file(copy / name, size - 1); },
        [&] { remove(copy / name); }};
    for (const auto& damage : damages) {
      copy_over(site.archive.directory, copy);
      damage();
      EXPECT_THAT(message_of(verify({copy})), HasSubstr(name));
    }
  }
  EXPECT_THAT(kinds, testing::UnorderedElementsAre("", ".spare", ".log", ".snapshot"));
}

TEST_F(Archiving, salvage_stops_at_damage_and_says_what_was_lost) {
  start();
  site.put("a", "1");
  const Revision first_lost = site.put("b", "the damaged value");
  const Revision last_lost = site.put("c", "3");
  site.destroy();
  const Path log = site.archive.directory / "0000000001.log";
  must(flip_bit(log, read_file(log).find("damaged")));
  EXPECT_EQ(code_of(site.restore({site.archive.directory})), Code::corrupt);

  const auto report = must(site.restore({.path = site.archive.directory, .salvage = true}));
  ASSERT_EQ(report.source.losses.size(), 1);
  EXPECT_EQ(report.source.losses[0].first, first_lost);
  EXPECT_EQ(report.source.losses[0].last, last_lost);
  EXPECT_EQ(values_of(site.open()), (Values{{"a", "1"}}));
}

TEST_F(Archiving, salvage_does_without_the_manifest_and_the_newest_snapshot) {
  start();
  put_and_snapshot("1");
  site.put("k", "2");
  site.destroy();
  must(flip_bit(site.archive.directory / "manifest", 30));
  must(flip_bit(site.archive.directory / "0000000002.snapshot", 9000));
  EXPECT_TRUE(
      must(site.restore({.path = site.archive.directory, .salvage = true})).source.losses.empty());
  EXPECT_EQ(values_of(site.open()), (Values{{"k", "2"}}));
}

}  // namespace
}  // namespace keelson::test
