// Each checker catches a fault that is planted in a running server, or on the way to it.
#include "tests/tools/drill/check/rig.h"

namespace keelson::drill {
namespace {

using testing::Contains;
using testing::HasSubstr;

class Planted : public LoadRig {
 protected:
  // Lets the load run, arms the fault, and waits until it has struck.
  void strike() {
    serve();
    start_load();
    await_writes();
    armed = true;
    ASSERT_TRUE(test::eventually([&] { return !armed; }));
    await_writes();
  }

  // Changes the events of one batch.
  void plant_in_events(std::function<void(std::vector<const Event*>&)> change) {
    kv.on_poll = [this, change = std::move(change)](WatchUpdate& update) {
      if (update.batches.empty() || !armed.exchange(false)) return;
      auto batch = std::make_shared<EventBatch>();
      batch->owner = update.batches.back();
      batch->events = update.batches.back()->events;
      change(batch->events);
      update.batches.back() = std::move(batch);
    };
  }

  // Gives one listing the entries of an earlier one.
  void plant_stale_read(bool with_fresh_header) {
    options.watchers = options.caches = 0;
    options.readers = 1;
    kv.on_range = [this, with_fresh_header](const Range& range, RangeOutcome& outcome) {
      if (range.revision || range.count_only) return;
      if (!early_.revision) early_ = outcome;
      if (early_.entries == outcome.entries || !armed.exchange(false)) return;
      outcome.entries = early_.entries;
      if (!with_fresh_header) outcome.revision = early_.revision;
    };
  }

  void TearDown() override { load.reset(); }

 private:
  RangeOutcome early_;
};

TEST_F(Planted, a_stale_read) {
  plant_stale_read(false);
  strike();
  EXPECT_EQ(failed(), Names{"linearizability"}) << said;
  EXPECT_THAT(said, HasSubstr("a read was stale"));
}

TEST_F(Planted, a_stale_read_that_claims_the_latest_revision) {
  plant_stale_read(true);
  strike();
  EXPECT_EQ(failed(), Names{"linearizability"}) << said;
  EXPECT_THAT(said, HasSubstr("a state that the store did not have"));
}

TEST_F(Planted, a_compare_that_is_ignored) {
  kv.on_write = [this](Txn txn) {
    std::get<Txn>(txn.success.back()).compares.clear();
    return kv.real->commit(std::move(txn));
  };
  options.readers = options.watchers = options.caches = 0;
  serve();
  start_load();
  await_writes(100);
  EXPECT_THAT(failed(), Contains("linearizability"));
  EXPECT_THAT(said, HasSubstr("took the wrong branch"));
}

TEST_F(Planted, a_dropped_event) {
  options.watchers = 0;
  plant_in_events([](std::vector<const Event*>& events) { events.pop_back(); });
  strike();
  EXPECT_EQ(failed(), (Names{"watches", "caches"})) << said;
  EXPECT_THAT(said, HasSubstr("missed an event"));
}

TEST_F(Planted, a_repeated_event) {
  plant_in_events([](std::vector<const Event*>& events) { events.push_back(events.back()); });
  strike();
  EXPECT_EQ(failed(), Names{"watches"}) << said;
}

TEST_F(Planted, a_watch_that_is_cut_off_for_no_reason) {
  kv.on_poll = [this](WatchUpdate& update) {
    if (armed.exchange(false)) update.compacted = Revision{1};
  };
  strike();
  EXPECT_EQ(failed(), Names{"watches"}) << said;
  EXPECT_THAT(said, HasSubstr("could not resume"));
}

TEST_F(Planted, a_watch_that_falls_silent) {
  options.watchers = 0;
  kv.on_poll = [this](WatchUpdate& update) {
    if (armed) update = {};
  };
  options.patience = std::chrono::seconds(2);
  serve();
  start_load();
  await_count("events", 10);
  armed = true;
  await_writes();
  EXPECT_EQ(failed(), (Names{"watches", "caches"})) << said;
  EXPECT_THAT(said, HasSubstr("never caught up"));
}

// With etcd's numbering, a store that goes back gives out its revisions again.
TEST_F(Planted, a_reused_revision_and_the_stale_watcher_that_follows) {
  serve({"--revisions=dense"});
  start_load();
  await_writes();
  server->stop();
  const SavePoint copied = save([&] { test::copy_over(data, scratch / "copy"); });
  server->start();
  await_writes();
  await_count("events", 600);
  go_back({Setback::How::copy, copied}, [&] { test::copy_over(scratch / "copy", data); });
  const Names names = failed();
  EXPECT_THAT(names, testing::IsSupersetOf({"revisions", "watches"})) << said;
  EXPECT_THAT(names, testing::Not(Contains("durability"))) << said;
  EXPECT_THAT(said, HasSubstr("was given out twice"));
  EXPECT_THAT(said, HasSubstr("stale watcher"));
}

TEST_F(Planted, a_restore_that_loses_more_than_it_may) {
  serve();
  start_load();
  await_writes();
  keelson({"backup", backup});
  await_writes();
  const SavePoint later = save([] {});
  go_back({.to = later}, [&] { keelson({"restore", backup, "--replace"}); });
  EXPECT_EQ(failed(), Names{"durability"}) << said;
  EXPECT_THAT(said, HasSubstr("lost a write that it had to keep"));
}

TEST_F(Planted, a_rewind_that_leaves_keys_out) {
  serve();
  start_load();
  await_writes();
  Revision target;
  const SavePoint marked = save([&] { target = load->revision(); });
  await_writes(100);
  load->begin_going_back({Setback::How::rewind, marked});
  keelson({"rewind", "--to", std::to_string(target.value), "--keep", "/drill/k1"});
  test::must(load->end_going_back());
  EXPECT_EQ(failed(), Names{"durability"}) << said;
  EXPECT_THAT(said, HasSubstr("a state that the store was never in"));
}

}  // namespace
}  // namespace keelson::drill
