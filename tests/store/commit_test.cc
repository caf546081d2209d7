#include <thread>

#include "tests/store/fixture.h"

namespace keelson::test {
namespace {

class Commit : public StoreTest {
 protected:
  // Starts a write, and returns once it is waiting for its sync.
  std::future<Result<Outcome>> hold_a_write(std::string key) {
    const int64_t keys = store->status().keys;
    faults->hold_syncs(true);
    auto held = put_later(std::move(key));
    EXPECT_TRUE(
        eventually([&] { return store->status().keys > keys && faults->waiting_syncs() > 0; }));
    return held;
  }
};

TEST_F(Commit, nothing_shows_before_the_sync_and_reads_do_not_wait_for_it) {
  open();
  const Revision before = put("old");
  std::atomic<size_t> heard = 0;
  auto listening = store->subscribe([&](const auto& changes) { heard += changes->events.size(); });

  auto held = hold_a_write("new");
  EXPECT_TRUE(has("old"));
  EXPECT_FALSE(has("new"));
  EXPECT_EQ(count(), 1);
  EXPECT_EQ(store->head(), before);
  EXPECT_EQ(heard, 0);
  EXPECT_EQ(held.wait_for(0s), std::future_status::timeout);

  faults->hold_syncs(false);
  EXPECT_EQ(must(held.get()).revision, before.next());
  EXPECT_EQ(heard, 1);
}

TEST_F(Commit, writes_that_arrive_during_a_sync_share_the_next_and_see_each_other) {
  open();
  const uint64_t syncs = store->status().syncs;
  auto held = hold_a_write("first");
  std::vector<std::future<Result<Outcome>>> waiting(100);
  for (auto& write : waiting) write = put_later("hot");
  faults->hold_syncs(false);

  Revision expected = must(held.get()).revision;
  for (auto& write : waiting) EXPECT_EQ(must(write.get()).revision, expected = expected.next());
  EXPECT_EQ(store->status().syncs, syncs + 2);
  EXPECT_EQ(must(store->get("hot"))->version, 100);
}

TEST_F(Commit, small_requests_that_write_much_do_not_make_one_huge_batch) {
  open();
  put("big", std::string(1 << 20, 'x'));
  auto held = hold_a_write("first");
  const uint64_t syncs = store->status().syncs;
  for (int i = 0; i < 20; ++i) {
    store->commit({.success = {Put{.key = "big", .keep_value = true}}}, [](const auto&) {});
  }
  auto last = put_later("last");
  faults->hold_syncs(false);
  EXPECT_EQ(must(last.get()).revision.value, must(held.get()).revision.value + 21);
  EXPECT_EQ(store->status().syncs, syncs + 4);
}

TEST_F(Commit, a_full_queue_refuses_asynchronous_writes_and_holds_blocking_ones) {
  options.max_queued_writes = 2;
  open();
  auto held = hold_a_write("syncing");
  auto one = put_later("one");
  auto two = put_later("two");
  EXPECT_EQ(code_of(put_later("refused").get()), Code::overloaded);
  std::jthread blocking([&] { put("patient"); });

  faults->hold_syncs(false);
  blocking.join();
  for (auto* write : {&held, &one, &two}) must(write->get());
  EXPECT_EQ(count(), 4);
  EXPECT_FALSE(has("refused"));
}

TEST_F(Commit, closing_finishes_the_queued_writes) {
  open();
  std::vector<std::future<Result<Outcome>>> writes(500);
  for (size_t i = 0; i < writes.size(); ++i) writes[i] = put_later(std::to_string(i));
  open();
  for (auto& write : writes) must(write.get());
  EXPECT_EQ(count(), 500);
}

TEST_F(Commit, a_completion_that_would_deadlock_gets_an_error) {
  open();
  std::promise<std::optional<Code>> inner;
  store->commit(Txn{}.put("a", ""), [&](const Result<Outcome>&) {
    inner.set_value(code_of(store->commit(Txn{}.put("b", ""))));
  });
  EXPECT_EQ(inner.get_future().get(), Code::failed_precondition);
}

TEST_F(Commit, a_write_whose_sync_failed_is_in_doubt_and_its_revision_is_not_reused) {
  open();
  const Revision before = put("k", "1");
  std::vector<Event> heard;
  auto listening = store->subscribe([&](const auto& changes) {
    heard.insert(heard.end(), changes->events.begin(), changes->events.end());
  });
  faults->fail_syncs(1, ".log");
  const auto failed = store->commit(Txn{}.put("k", "2"));
  ASSERT_EQ(code_of(failed), Code::io);
  EXPECT_THAT(failed.error().message, HasSubstr("may or may not"));

  // The bytes reached the file, so the reopened store has the write, and must tell its watchers.
  const Revision after = put("other");
  EXPECT_EQ(must(store->get("k")), (Entry{"k", "2", before, before.next(), 2}));
  ASSERT_EQ(heard.size(), 2);
  EXPECT_EQ(heard[0].entry.value, "2");
  EXPECT_GT(store->term(), before.next());
  listening.reset();

  lose_power();
  open();
  EXPECT_EQ(must(store->get("k"))->value, "2");
  EXPECT_EQ(must(store->get("other"))->mod_revision, after);
}

TEST_F(Commit, while_syncs_fail_nothing_is_acknowledged_and_reads_go_on) {
  open();
  put("k");
  faults->fail_syncs(1000);
  for (int i = 0; i < 3; ++i) EXPECT_EQ(code_of(store->commit(Txn{}.put("lost", ""))), Code::io);
  EXPECT_TRUE(has("k"));
  EXPECT_TRUE(store->status().failure);

  faults->fail_syncs(0);
  EXPECT_TRUE(eventually([&] { return store->commit(Txn{}.put("again", "")).has_value(); }));
  EXPECT_FALSE(store->status().failure);
}

TEST_F(Commit, on_a_full_disk_reads_and_deletes_work_and_writes_resume_by_themselves) {
  open();
  put("keep");
  put("drop");
  open();  // With nothing in memory, RocksDB's own recovery would abort the process.
  faults->set_free_bytes(0);
  EXPECT_EQ(code_of(store->commit(Txn{}.put("big", std::string(1 << 20, 'x')))), Code::disk_full);
  const auto refused = store->commit(Txn{}.put("small", ""));
  ASSERT_EQ(code_of(refused), Code::disk_full);
  EXPECT_THAT(refused.error().message, HasSubstr("is full"));

  EXPECT_TRUE(has("keep"));
  must(store->compact(must(store->commit(Txn{}.erase("drop"))).revision));
  must(store->reclaim());

  faults->set_free_bytes(100 << 20);
  EXPECT_TRUE(eventually([&] { return store->commit(Txn{}.put("small", "")).has_value(); }));
  EXPECT_EQ(file_size(path() / "RESERVE"), options.reserve_bytes);
  open();
  EXPECT_EQ(count(), 2);
}

TEST_F(Commit, a_store_killed_on_a_full_disk_opens_unaided) {
  for (const uint64_t free_bytes : {0, 3'000, 70'000, 400'000, 900'000}) {
    options.directory = scratch / std::to_string(free_bytes);
    options.write_buffer_bytes = 64 << 10;
    open();
    faults->set_free_bytes(free_bytes);
    int acknowledged = 0;
    while (store->commit(Txn{}.put(std::to_string(acknowledged), std::string(5000, 'x')))) {
      ++acknowledged;
    }
    kill();
    open();
    for (int i = 0; i < acknowledged; ++i) ASSERT_TRUE(has(std::to_string(i))) << free_bytes;
  }
}

TEST_F(Commit, past_the_quota_puts_fail_until_history_is_compacted) {
  options.quota_bytes = 100'000;
  open();
  const std::string value(30'000, 'x');
  for (int i = 0; i < 3; ++i) put("k", value);
  EXPECT_EQ(code_of(store->commit(Txn{}.put("k", value))), Code::quota_exceeded);
  must(store->compact(store->head()));
  must(store->reclaim());
  put("k", value);
}

TEST_F(Commit, settings_change_with_their_transaction_or_not_at_all) {
  open();
  put("guard");
  must(store->change_settings({{"a/1", "x"}, {"a/2", "y"}, {"b", "z"}}));
  must(store->change_settings({{"a/2", std::nullopt}}, Txn{}.put("k", "v")));
  EXPECT_FALSE(
      must(store->change_settings({{"a/3", "no"}}, Txn{}.if_unchanged("guard", {}))).succeeded);
  lose_power();
  open();
  EXPECT_EQ(store->settings("a/"), (Settings{{"a/1", "x"}}));
  EXPECT_TRUE(has("k"));
}

TEST_F(Commit, limits_are_refused_by_name) {
  open();
  Txn deep = Txn{}.put("k", "v");
  for (int depth = 0; depth <= max_txn_depth; ++depth) {
    Txn outer;
    outer.success.emplace_back(std::move(deep));
    deep = std::move(outer);
  }
  EXPECT_EQ(code_of(store->commit(std::move(deep))), Code::too_large);
  EXPECT_EQ(code_of(store->commit(Txn{}.put(std::string(max_key_bytes + 1, 'k'), ""))),
            Code::too_large);
  fill("k", 1000, std::string(100, 'x'));
  EXPECT_EQ(code_of(store->range({.keys = KeyRange::all(), .max_bytes = 50'000})), Code::too_large);
  EXPECT_TRUE(store->range({.keys = KeyRange::all(), .limit = 10, .max_bytes = 50'000}));
}

TEST_F(Commit, an_idle_store_writes_nothing) {
  open();
  put("k");
  uint64_t operations = 0;
  // Each wait spans a round of background work; the first round syncs the head mark.
  EXPECT_TRUE(eventually(
      [&] {
        operations = faults->operations();
        clock->advance(1h);
        std::this_thread::sleep_for(1100ms);
        return faults->operations() == operations;
      },
      10s));
}

}  // namespace
}  // namespace keelson::test
