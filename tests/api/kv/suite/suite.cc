#include "tests/api/kv/suite/suite.h"

#include <gmock/gmock.h>

#include <atomic>
#include <future>
#include <set>
#include <thread>

namespace keelson::test {

using std::chrono::seconds;
using testing::ElementsAre;
using testing::IsEmpty;

std::vector<std::string> KvSuite::keys_in(const Range& range) const {
  std::vector<std::string> keys;
  for (const Entry& entry : must(kv->range(range)).entries) keys.push_back(entry.key);
  return keys;
}

std::vector<Seen> KvSuite::drain(Watcher& watcher, Revision through) {
  std::vector<Seen> seen;
  Revision last;
  EXPECT_TRUE(eventually([&] {
    const WatchUpdate update = must(watcher.poll());
    EXPECT_FALSE(update.compacted);
    for (const auto& batch : update.batches) {
      EXPECT_GT(batch->events.front()->entry.mod_revision, last) << "a revision was split";
      last = batch->last();
      for (size_t i = 0; i < batch->events.size(); ++i) {
        seen.push_back({batch->events[i]->type, batch->events[i]->entry,
                        batch->previous.empty() ? std::nullopt : batch->previous[i]});
      }
    }
    EXPECT_GE(update.through, last);
    return update.compacted || update.through >= through;
  }));
  return seen;
}

TEST_P(KvSuite, a_key_keeps_its_creation_until_it_is_erased) {
  const Revision created = put("k", "1");
  const Revision changed = put("k", "1");
  EXPECT_EQ(changed, created.next());
  EXPECT_EQ(must(kv->get("k")), (Entry{"k", "1", created, changed, 2}));

  must(kv->commit(Txn{}.erase("k")));
  EXPECT_EQ(must(kv->get("k")), std::nullopt);
  const Revision again = put("k", "2");
  EXPECT_EQ(must(kv->get("k")), (Entry{"k", "2", again, again, 1}));
}

TEST_P(KvSuite, only_a_change_of_keys_takes_a_revision) {
  const Revision before = put("k", "v");
  must(kv->commit(Txn{}.erase("absent")));
  must(kv->commit(Txn{}.if_unchanged("k", {}).put("k", "other")));
  must(kv->revoke(must(kv->grant({}, seconds(60))).id));
  must(kv->compact(before));
  EXPECT_EQ(head(), before);
}

TEST_P(KvSuite, keys_are_bytes_in_unsigned_order) {
  const std::vector<std::string> keys{std::string("a\0", 2), "a\x7f", "a\x80", "a\xff",
                                      "a\xff\xff"};
  for (const std::string& key : keys) put(key, std::string("\0\xff", 2));
  put("b", "");
  EXPECT_EQ(keys_in({.keys = KeyRange::prefix("a")}), keys);
  EXPECT_THAT(keys_in({.keys = KeyRange::prefix("a\xff")}), ElementsAre("a\xff", "a\xff\xff"));
  EXPECT_THAT(keys_in({.keys = {"b", "a"}}), IsEmpty());
  EXPECT_EQ(code_of(kv->commit(Txn{}.put("", "v"))), Code::empty_key);
}

TEST_P(KvSuite, pages_at_one_revision_ignore_later_writes) {
  for (const char* key : {"p/a", "p/b", "p/c"}) put(key, "old");
  const RangeOutcome first = must(kv->range({.keys = KeyRange::prefix("p/"), .limit = 2}));
  EXPECT_EQ(first.count, 3);
  EXPECT_TRUE(first.more);

  const Revision latest = must(kv->commit(Txn{}.erase("p/c").put("p/d", "new"))).revision;
  const RangeOutcome rest =
      must(kv->range({.keys = {"p/b!", "p0"}, .limit = 2, .revision = first.revision}));
  ASSERT_EQ(rest.entries.size(), 1);
  EXPECT_EQ(rest.entries[0].key, "p/c");
  EXPECT_EQ(rest.count, 1);
  EXPECT_FALSE(rest.more);
  EXPECT_EQ(rest.revision, latest);
}

TEST_P(KvSuite, compaction_ends_older_reads_and_keeps_live_keys) {
  const Revision old = put("k", "1");
  put("quiet", "q");
  const Revision floor = put("k", "2");
  put("k", "3");
  must(kv->compact(floor));

  EXPECT_EQ(code_of(kv->range({.keys = {"k"}, .revision = old})), Code::compacted);
  EXPECT_EQ(must(kv->range({.keys = {"k"}, .revision = floor})).entries.at(0).value, "2");
  EXPECT_EQ(must(kv->get("quiet"))->value, "q");
  EXPECT_EQ(code_of(kv->compact(floor)), Code::compacted);
  EXPECT_EQ(code_of(kv->compact(head().next())), Code::future_revision);
  EXPECT_EQ(code_of(kv->range({.keys = {"k"}, .revision = head().next()})), Code::future_revision);
}

TEST_P(KvSuite, operations_see_earlier_ones_and_compares_do_not) {
  Txn nested = Txn{}.if_unchanged("k", {}).put("nested", "saw no key");
  const Outcome outcome =
      must(kv->commit({.success = {Put{"k", "1"}, Range{.keys = {"k"}}, std::move(nested)}}));
  EXPECT_EQ(std::get<RangeOutcome>(outcome.ops[1]).entries,
            (std::vector<Entry>{{"k", "1", outcome.revision, outcome.revision, 1}}));
  EXPECT_EQ(must(kv->get("nested"))->mod_revision, outcome.revision);
}

TEST_P(KvSuite, a_transaction_that_fails_changes_nothing) {
  const Revision old = put("k", "1");
  const Revision before = put("k", "2");
  must(kv->compact(before));
  EXPECT_EQ(
      code_of(kv->commit({.success = {Put{"k", "3"}, Range{.keys = {"k"}, .revision = old}}})),
      Code::compacted);
  EXPECT_EQ(code_of(kv->commit(Txn{}.put("k", "3").put("leased", "", {77}))),
            Code::lease_not_found);
  EXPECT_EQ(code_of(kv->commit(Txn{}.put("k", "3").erase("k"))), Code::duplicate_key);
  EXPECT_EQ(head(), before);
  EXPECT_EQ(must(kv->get("k"))->value, "2");
}

TEST_P(KvSuite, concurrent_writes_each_get_their_own_revision) {
  constexpr int writes = 300;
  std::vector<std::promise<Result<Outcome>>> results(writes);
  for (int i = 0; i < writes; ++i) {
    kv->commit(Txn{}.put(fmt::format("k{}", i), "v"),
               [&result = results[i]](Result<Outcome> done) { result.set_value(std::move(done)); });
  }
  std::set<Revision> revisions;
  for (int i = 0; i < writes; ++i) {
    const Revision revision = must(results[i].get_future().get()).revision;
    EXPECT_EQ(must(kv->get(fmt::format("k{}", i)))->mod_revision, revision);
    revisions.insert(revision);
  }
  EXPECT_EQ(revisions.size(), writes);
}

TEST_P(KvSuite, racing_compare_and_swaps_lose_no_increment) {
  put("n", "0");
  const auto increment = [&] {
    for (int done = 0; done < 25;) {
      const Entry seen = *must(kv->get("n"));
      const std::string next = std::to_string(std::stoi(seen.value) + 1);
      if (must(kv->commit(Txn{}.if_unchanged("n", seen.mod_revision).put("n", next))).succeeded) {
        ++done;
      }
    }
  };
  std::vector<std::jthread> racers(4);
  for (std::jthread& racer : racers) racer = std::jthread(increment);
  racers.clear();
  EXPECT_EQ(must(kv->get("n"))->value, "100");
}

TEST_P(KvSuite, a_read_only_transaction_sees_one_state) {
  put("k", "0");
  const std::jthread writer([&](const std::stop_token& stop) {
    for (int i = 0; !stop.stop_requested(); ++i) put("k", std::to_string(i));
  });
  for (int i = 0; i < 200; ++i) {
    const Outcome read =
        must(kv->commit({.success = {Range{.keys = {"k"}}, Range{.keys = {"k"}}}}));
    ASSERT_EQ(read.ops[0], read.ops[1]);
  }
}

TEST_P(KvSuite, revoking_a_lease_erases_its_keys_in_one_revision) {
  const LeaseId lease = must(kv->grant({}, seconds(600))).id;
  for (const char* key : {"c", "a", "moved"}) put(key, "v", lease);
  put("moved", "without the lease");
  EXPECT_THAT(must(kv->lease(lease, true)).keys, testing::UnorderedElementsAre("a", "c"));
  EXPECT_EQ(must(kv->renew(lease)).ttl, seconds(600));
  EXPECT_EQ(code_of(kv->grant(lease, seconds(5))), Code::lease_exists);

  const auto watcher = watch({.keys = KeyRange::all(), .start = head().next()});
  const Revision revoked = must(kv->revoke(lease));
  EXPECT_THAT(drain(*watcher, revoked),
              ElementsAre(Seen{Event::Type::erase, {.key = "a", .mod_revision = revoked}},
                          Seen{Event::Type::erase, {.key = "c", .mod_revision = revoked}}));
  EXPECT_THAT(keys_in({.keys = KeyRange::all()}), ElementsAre("moved"));
  EXPECT_EQ(code_of(kv->renew(lease)), Code::lease_not_found);
  EXPECT_EQ(code_of(kv->revoke(lease)), Code::lease_not_found);
}

TEST_P(KvSuite, a_lease_expires_and_not_before_its_time) {
  const auto start = std::chrono::steady_clock::now();
  const Lease lease = must(kv->grant({}, seconds(1)));
  EXPECT_EQ(lease.ttl, seconds(2));
  put("k", "v", lease.id);
  ASSERT_TRUE(eventually([&] { return !must(kv->get("k")); }));
  EXPECT_GE(std::chrono::steady_clock::now() - start, lease.ttl);
}

TEST_P(KvSuite, a_watch_goes_from_history_to_live_events_and_wakes_its_reader) {
  const Revision first = put("w/a", "1");
  put("other", "x");
  std::atomic<int> wakes = 0;
  const auto watcher = must(kv->watch(
      {.keys = KeyRange::prefix("w/"), .start = first, .want_previous = true}, [&] { ++wakes; }));
  const Entry a{"w/a", "1", first, first, 1};
  EXPECT_THAT(drain(*watcher, head()), ElementsAre(Seen{Event::Type::put, a}));

  while (must(watcher->poll()).more) {
  }
  wakes = 0;
  const Revision erased = must(kv->commit(Txn{}.erase("w/a"))).revision;
  EXPECT_TRUE(eventually([&] { return wakes > 0; }));
  EXPECT_THAT(drain(*watcher, erased),
              ElementsAre(Seen{Event::Type::erase, {.key = "w/a", .mod_revision = erased}, a}));
}

TEST_P(KvSuite, a_quiet_watcher_makes_progress) {
  const auto watcher = watch({.keys = {"quiet"}, .start = put("busy", "1")});
  EXPECT_THAT(drain(*watcher, put("busy", "2")), IsEmpty());
}

TEST_P(KvSuite, a_watch_from_below_the_floor_is_told_where_history_starts) {
  const Revision old = put("k", "1");
  const Revision floor = put("k", "2");
  must(kv->compact(floor));
  const auto stale = watch({.keys = {"k"}, .start = old});
  Revision compacted;
  EXPECT_TRUE(eventually([&] { return bool(compacted = must(stale->poll()).compacted); }));
  EXPECT_EQ(compacted, floor);
  EXPECT_EQ(drain(*watch({.keys = {"k"}, .start = floor}), floor).size(), 1);
}

}  // namespace keelson::test
