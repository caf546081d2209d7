#include "watch/hub.h"

#include <algorithm>
#include <atomic>
#include <random>
#include <thread>

#include "tests/support/check.h"
#include "tests/support/scratch.h"

namespace keelson::test {
namespace {

class Watch : public testing::Test {
 protected:
  void open(WatchHubOptions hub_options = {}, bool dense = false) {
    hub.reset();
    store.reset();
    store = must(open_store({.directory = scratch.path(), .dense = dense}));
    hub = make_watch_hub(*store, hub_options);
  }
  Revision put(std::string key, size_t bytes = 1) const {
    return must(store->commit(Txn{}.put(std::move(key), std::string(bytes, 'v')))).revision;
  }
  std::unique_ptr<Watcher> watch(WatchSpec spec) {
    return must(hub->watch(std::move(spec), [this] { ++wakes; }));
  }
  static void append(std::vector<Revision>& revisions, const WatchUpdate& update) {
    for (const auto& batch : update.batches) {
      for (const Event* event : batch->events) revisions.push_back(event->entry.mod_revision);
    }
  }
  // All that is waiting.
  static std::vector<Revision> read(Watcher& watcher) {
    std::vector<Revision> revisions;
    for (bool more = true; more;) {
      const WatchUpdate update = must(watcher.poll());
      EXPECT_FALSE(update.compacted);
      append(revisions, update);
      more = update.more;
    }
    return revisions;
  }

  ScratchDir scratch;
  std::atomic<int> wakes = 0;
  std::unique_ptr<Store> store;
  std::unique_ptr<WatchHub> hub;
};

TEST_F(Watch, a_slow_watcher_takes_bounded_memory_and_resumes_without_gaps) {
  open({.buffer_bytes = 20'000});
  const auto slow = watch({.keys = {"k"}});
  std::vector<Revision> written;
  for (int i = 0; i < 300; ++i) {
    written.push_back(put("k", 5000));
    ASSERT_LE(hub->status().buffered_bytes, 20'000);
  }
  EXPECT_EQ(read(*slow), written);
  EXPECT_EQ(hub->status().behind, 0);
  const Revision live = put("k");
  EXPECT_EQ(read(*slow), std::vector{live});
}

TEST_F(Watch, stalled_watchers_together_take_bounded_memory) {
  open({.total_buffer_bytes = 100'000});
  std::vector<std::unique_ptr<Watcher>> stalled(50);
  std::vector<Revision> written(50);
  for (int i = 0; i < 50; ++i) {
    stalled[i] = watch({.keys = {std::to_string(i)}});
    written[i] = put(std::to_string(i), 30'000);
    ASSERT_LE(hub->status().buffered_bytes, 100'000);
  }
  for (int i = 0; i < 50; ++i) EXPECT_EQ(read(*stalled[i]), std::vector{written[i]});
}

TEST_F(Watch, large_previous_values_come_a_few_at_a_time) {
  open();
  for (int i = 0; i < 40; ++i) put(std::to_string(i), 200'000);
  const WatchSpec spec{KeyRange::all(), store->head().next(), true};
  const auto live = watch(spec);
  for (int i = 0; i < 40; ++i) must(store->commit(Txn{}.erase(std::to_string(i))));
  const auto behind = watch(spec);

  for (Watcher* watcher : {live.get(), behind.get()}) {
    std::vector<Revision> revisions;
    for (bool more = true; more;) {
      const WatchUpdate update = must(watcher->poll());
      const size_t before = revisions.size();
      append(revisions, update);
      ASSERT_LE(revisions.size() - before, 5);
      for (const auto& batch : update.batches)
        EXPECT_EQ(batch->previous.back()->value.size(), 200'000);
      more = update.more;
    }
    EXPECT_EQ(revisions.size(), 40);
  }
}

TEST_F(Watch, only_a_watcher_that_compaction_overtakes_is_ended) {
  open({.buffer_bytes = 1000});
  const auto overtaken = watch({.keys = {"busy"}});
  const auto quiet = watch({.keys = {"quiet"}});
  for (int i = 0; i < 5; ++i) put("busy", 600);
  must(store->compact(store->head()));
  const std::vector written{put("quiet", 600), put("quiet", 600)};
  EXPECT_EQ(must(overtaken->poll()).compacted, store->floor());
  EXPECT_EQ(read(*quiet), written);
}

TEST_F(Watch, a_write_wakes_only_those_that_match_and_they_share_its_batch) {
  open();
  std::vector<std::unique_ptr<Watcher>> watchers;
  for (const KeyRange& keys : {KeyRange::prefix("a/"), KeyRange::prefix("a/"), KeyRange{"a/1"},
                               KeyRange{"a/2"}, KeyRange::prefix("b/"), KeyRange{"a", "a/1"}}) {
    read(*watchers.emplace_back(watch({.keys = keys})));
  }
  put("a/1");
  put("a/1");
  EXPECT_EQ(wakes, 3);
  EXPECT_EQ(must(watchers[0]->poll()).batches, must(watchers[1]->poll()).batches);
}

TEST_F(Watch, a_poll_can_stop_at_a_revision) {
  open();
  const auto live = watch({.keys = {"k"}});
  const Revision first = put("k");
  const Revision second = put("k");
  const auto behind = watch({.keys = {"k"}, .start = first});
  for (Watcher* watcher : {live.get(), behind.get()}) {
    const WatchUpdate update = must(watcher->poll({.up_to = first}));
    EXPECT_EQ(update.through, first);
    EXPECT_EQ(update.batches.at(0)->last(), first);
    EXPECT_EQ(read(*watcher), std::vector{second});
  }
}

TEST_F(Watch, deferred_history_is_read_only_when_asked_for) {
  open();
  const Revision first = put("k");
  const auto watcher = watch({.keys = {"k"}, .start = first, .defer_history = true});
  EXPECT_TRUE(must(watcher->poll()).needs_history);
  watcher->read_history();
  EXPECT_EQ(read(*watcher), std::vector{first});
}

TEST_F(Watch, a_cursor_crosses_a_restart_and_one_in_the_gap_is_ended) {
  open();
  const Revision seen = put("k");
  open();
  const Revision next = put("k");
  EXPECT_EQ(read(*watch({.keys = {"k"}, .start = seen.next()})), std::vector{next});
  EXPECT_EQ(must(watch({.keys = {"k"}, .start = {seen.value + 2}})->poll()).compacted,
            store->term());
}

TEST_F(Watch, a_cursor_from_a_lost_future_is_ended_once_the_head_is_above_it) {
  open();
  const Revision lost{store->head().value + 1'000'000'000};
  const auto watcher = watch({.keys = {"k"}, .start = lost});
  ASSERT_TRUE(eventually([&] { return wakes > 0; }));
  EXPECT_GT(must(watcher->poll()).compacted, lost);
}

TEST_F(Watch, a_dense_store_waits_for_a_future_revision) {
  open({}, true);
  const auto watcher = watch({.keys = {"k"}, .start = {4}});
  put("k");
  EXPECT_EQ(must(watcher->poll()).through, Revision{2});
  put("k");
  put("k");
  EXPECT_EQ(read(*watcher), std::vector{Revision{4}});
}

TEST_F(Watch, watchers_of_every_pace_get_the_whole_history_under_concurrent_writes) {
  open({.buffer_bytes = 3000, .total_buffer_bytes = 20'000});
  const Revision start = store->head().next();
  constexpr int writes = 3000;
  const std::jthread writer([&] {
    for (int i = 0; i < writes; ++i) {
      store->commit(Txn{}.put(i % 2 == 0 ? "w/a" : "x", "v"), [](const auto& done) { must(done); });
      if (i % 16 == 0) put("x");
    }
  });

  std::mt19937_64 random(seed());
  std::vector<std::unique_ptr<Watcher>> watchers(8);
  std::vector<std::vector<Revision>> seen(watchers.size());
  while (std::ranges::any_of(seen, [](const auto& one) { return one.size() < writes / 2; })) {
    const size_t which = std::min(random() % watchers.size(), random() % watchers.size());
    auto& revisions = seen[which];
    if (!watchers[which] || random() % 200 == 0) {
      watchers[which] = watch({.keys = KeyRange::prefix("w/"),
                               .start = revisions.empty() ? start : revisions.back().next()});
    }
    const Revision up_to = random() % 2 == 0 ? hub->revision() : Revision{};
    append(revisions, must(watchers[which]->poll({.max_bytes = random() % 2000, .up_to = up_to})));
  }
  std::vector<Revision> truth;
  for (const Event& event : must(store->changes(start, {"w/a"}, SIZE_MAX)).events) {
    truth.push_back(event.entry.mod_revision);
  }
  for (const auto& revisions : seen) EXPECT_EQ(revisions, truth);
  watchers.clear();
  EXPECT_EQ(hub->status().watchers + hub->status().buffered_bytes, 0);
}

TEST_F(Watch, a_start_below_zero_is_refused_with_what_to_do) {
  open();
  const auto negative = hub->watch({.keys = {.key = "a"}, .start = {-3}}, {});
  ASSERT_FALSE(negative);
  EXPECT_EQ(negative.error().message,
            "a watch cannot start at revision -3: give a revision above zero, or zero for now");
}

}  // namespace
}  // namespace keelson::test
