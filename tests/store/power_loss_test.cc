#include <spdlog/spdlog.h>

#include <random>

#include "tests/store/fixture.h"

namespace keelson::test {
namespace {

// Cuts the power at a random operation, again and again on one directory: while it is created,
// while it recovers, and during commits, flushes, history compaction and giving space back.
class PowerLoss : public StoreTest {
 protected:
  PowerLoss() { spdlog::set_level(spdlog::level::critical); }
  ~PowerLoss() override { spdlog::set_level(spdlog::level::info); }

  // Each write is a compare-and-swap, so one that is applied twice or lost shows in the versions.
  Result<> work() {
    while (true) {
      const std::string key = fmt::format("k{}", random() % 20);
      const uint64_t kind = random() % 25;
      if (kind == 0) {
        KEELSON_TRY(store->compact(store->head()).or_else([](const Error& error) -> Result<> {
          return error.code == Code::compacted ? Result<>() : fail(error);
        }));
        KEELSON_TRY(store->reclaim());
        continue;
      }
      const Entry before = acknowledged[key];
      in_doubt = {key, kind < 4 ? ""
                                : std::string(1 + random() % (kind == 4 ? 70'000 : 900),
                                              static_cast<char>('a' + kind))};
      Txn txn = Txn{}.if_unchanged(key, before.mod_revision);
      KEELSON_LET(outcome, store->commit(kind < 4 ? std::move(txn).erase(key)
                                                  : std::move(txn).put(key, in_doubt.value)));
      EXPECT_TRUE(outcome.succeeded);
      acknowledged[key] = after(before, outcome.revision);
      highest = outcome.revision;
      in_doubt = {};
    }
  }

  Entry after(const Entry& before, Revision revision) const {
    if (in_doubt.value.empty()) return {};
    return {in_doubt.key, in_doubt.value, before.version == 0 ? revision : before.create_revision,
            revision, before.version + 1};
  }

  void expect_everything_acknowledged() {
    ASSERT_GT(store->head(), highest);
    for (auto& [key, entry] : acknowledged) {
      const Entry found = must(store->get(key)).value_or(Entry{});
      if (key == in_doubt.key && found == after(entry, found.mod_revision)) entry = found;
      ASSERT_TRUE(found == entry) << key << " is at " << found.mod_revision.value << ", not at "
                                  << entry.mod_revision.value;
    }
    in_doubt = {};
    highest = store->head();
  }

  std::mt19937_64 random{seed()};
  std::map<std::string, Entry> acknowledged;
  Entry in_doubt;
  Revision highest;
};

TEST_F(PowerLoss, a_thousand_lose_no_acknowledged_write_and_need_no_repair) {
  options.write_buffer_bytes = 64 << 10;
  int during_work = 0;
  for (int round = 0; round < 1000; ++round) {
    SCOPED_TRACE(round);
    if (round % 25 == 0) {
      options.directory = scratch / std::to_string(round);
      options.files = (faults = make_fault_files(scratch.path(), random()))->files();
      acknowledged.clear();
      highest = {};
    }
    // Opening takes about a hundred operations, most of them the log's pre-written pages.
    faults->cut_power_after(random() % (round % 3 == 0 ? 45 : 600));
    if (auto opened = open_store(options)) {
      store = std::move(*opened);
      ASSERT_NO_FATAL_FAILURE(expect_everything_acknowledged());
      const Result<> ended = work();
      ASSERT_FALSE(faults->has_power()) << ended.error().message;
      ++during_work;
    } else {
      ASSERT_EQ(opened.error().code, Code::io) << opened.error().message;
      ASSERT_FALSE(faults->has_power()) << opened.error().message;
    }
    lose_power();
  }
  EXPECT_GT(during_work, 400);
  open();
  expect_everything_acknowledged();
}

// RocksDB refuses to read a manifest whose last edit is torn.
TEST_F(PowerLoss, in_an_edit_of_the_manifest_needs_no_repair) {
  for (int round = 0; round < 200; ++round) {
    SCOPED_TRACE(round);
    if (round % 25 == 0) options.directory = scratch / std::to_string(round);
    open();
    const Revision written = must(store->commit(Txn{}.put("k", "v"))).revision;
    must(store->compact(written));
    faults->fail_syncs(1000, "MANIFEST");
    EXPECT_FALSE(store->reclaim());
    lose_power();
    faults->fail_syncs(0);
  }
  open();
  EXPECT_EQ(must(store->get("k")).value_or(Entry{}).version, 25);
}

TEST_F(PowerLoss, the_fault_file_system_loses_what_is_not_synced_and_nothing_else) {
  int lost_bytes = 0;
  int lost_names = 0;
  const std::string data(3000, 'x');
  for (int round = 0; round < 40; ++round) {
    const Files files = options.files;
    must(files.replace(scratch / "durable", data));
    must(must(files.update(scratch / "durable"))->append(data));
    must(must(files.create(scratch / "unnamed"))->sync());
    lose_power();
    const std::string left = read_file(scratch / "durable");
    ASSERT_TRUE(left.starts_with(data));
    lost_bytes += left != data + data ? 1 : 0;
    lost_names += remove(scratch / "unnamed") ? 0 : 1;
  }
  EXPECT_GT(lost_bytes, 10);
  EXPECT_GT(lost_names, 10);
}

}  // namespace
}  // namespace keelson::test
