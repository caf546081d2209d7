#include "store/builder.h"
#include "store/timeline.h"
#include "tests/store/fixture.h"

namespace keelson::test {
namespace {

constexpr int64_t least_leap = int64_t{1} << 28;

class Runs : public StoreTest {
 protected:
  void outrun(Revision cursor) const {
    std::promise<Result<>> done;
    store->outrun(cursor, [&](Result<> result) { done.set_value(std::move(result)); });
    must(done.get_future().get());
  }
  void copy_directory(const Path& from, const Path& to) {
    store.reset();
    remove_all(to);
    std::filesystem::copy(from, to, std::filesystem::copy_options::recursive);
  }
};

TEST_F(Runs, a_restart_starts_from_the_clock_and_costs_a_watcher_nothing) {
  open();
  const Revision seen = put("a");
  clock->advance(1h);
  open();
  EXPECT_NEAR(store->head().value, store::clock_revision(clock->now()).value, 10'000);
  const Revision next = put("b");
  const Changes resumed = must(store->changes(seen.next(), KeyRange::all(), 1 << 20));
  ASSERT_EQ(resumed.events.size(), 1);
  EXPECT_EQ(resumed.events[0].entry.mod_revision, next);
  EXPECT_EQ(count(seen), 1);
}

TEST_F(Runs, cursors_from_a_lost_future_are_caught_with_or_without_a_clock) {
  for (const bool has_clock : {true, false}) {
    options.directory = scratch / (has_clock ? "clock" : "none");
    clock->set(has_clock ? FakeClock::start : Time{});
    open();
    put("kept");
    copy_directory(options.directory, scratch / "copy");
    open();
    const Revision lost = put("lost");
    copy_directory(scratch / "copy", options.directory);
    open();
    EXPECT_TRUE(watch_from(lost.next()).has_value());
    outrun(lost.next());
    EXPECT_GT(put("new"), lost);
    EXPECT_EQ(watch_from(lost.next()), Code::compacted);
    EXPECT_EQ(code_of(store->range({.keys = {"lost"}, .revision = lost})), Code::compacted);
  }
}

TEST_F(Runs, without_a_clock_ahead_a_run_starts_at_a_random_offset) {
  open();
  const Revision before = store->head();
  for (const Time wrong : {Time{}, Time{std::chrono::sys_days{std::chrono::year{9999} / 1 / 1}}}) {
    const Revision head = store->head();
    store.reset();
    clock->set(wrong);
    open();
    EXPECT_GE(store->head().value - head.value, least_leap);
    EXPECT_LE(store->head().value - head.value, 2 * least_leap);
  }
  EXPECT_EQ(watch_from(before), std::nullopt);
}

TEST_F(Runs, writes_that_would_overtake_the_clock_leap_instead) {
  options.clock = std::make_shared<FakeClock>(FakeClock::start, 0us);
  open();
  const Revision start = store->head();
  EXPECT_GT(put("a").value, start.value + least_leap);
  EXPECT_EQ(put("b").value, store->term().value + 2);
}

TEST_F(Runs, a_leap_of_the_wall_clock_starts_a_run) {
  open();
  const Revision before = put("a");
  clock->set(clock->now() + 10min);
  EXPECT_GT(put("b").value, before.value + 10min / 4us);
  const Revision term = store->term();
  clock->advance(10min);
  put("c");
  EXPECT_EQ(store->term(), term);
}

TEST_F(Runs, a_cursor_beyond_the_head_is_followed_once_and_only_if_credible) {
  open();
  const Revision head = store->head();
  outrun({95'000'000'000'000});
  outrun(head.next());
  EXPECT_EQ(store->head(), head);
  const Revision cursor{head.value + 5'000'000'000};
  outrun(cursor);
  const Revision raised = store->head();
  EXPECT_GT(raised.value, cursor.value + least_leap - 1);
  outrun({raised.value + 1000});
  EXPECT_EQ(store->head(), raised);
}

TEST_F(Runs, counting_from_one_holds_for_the_first_run_only_unless_dense) {
  options.count_from_one = true;
  open();
  EXPECT_EQ(put("a"), Revision{2});
  options.dense = true;
  open();
  EXPECT_EQ(put("b"), Revision{3});
  options.dense = false;
  open();
  EXPECT_GT(put("c").value, least_leap);
}

TEST_F(Runs, compaction_in_a_gap_leaves_a_floor_that_is_a_good_cursor) {
  open();
  const Revision old = put("a");
  open();
  must(store->compact({old.value + 2}));
  open();
  EXPECT_EQ(store->floor(), store->runs().front().first);
  EXPECT_EQ(watch_from(store->floor()), std::nullopt);
  EXPECT_EQ(watch_from(old), Code::compacted);
  EXPECT_EQ(count(store->floor()), 1);
}

TEST_F(Runs, a_time_names_the_revision_that_was_the_head_then) {
  open();
  const Time before_all = clock->now() - 1s;
  std::vector<std::pair<Time, Revision>> marks;
  for (int i = 0; i < 30; ++i) {
    if (i % 7 == 6) open();
    const Revision revision = put("k");
    marks.emplace_back(clock->now(), revision);
    clock->advance(1s);
  }
  for (const auto& [time, revision] : marks) EXPECT_EQ(must(store->revision_at(time)), revision);
  EXPECT_EQ(code_of(store->revision_at(before_all)), Code::compacted);
  must(store->compact(marks[10].second));
  EXPECT_EQ(must(store->revision_at(marks[10].first)), marks[10].second);
  EXPECT_EQ(code_of(store->revision_at(marks[9].first)), Code::compacted);
}

TEST_F(Runs, a_boot_with_a_wrong_clock_does_not_claim_other_times) {
  open();
  const Revision first = put("k");
  clock->advance(1h);
  for (const Time wrong : {Time{}, FakeClock::start + 24h * 365 * 70}) {
    const Time right = clock->now();
    clock->set(wrong);
    put("k");
    clock->set(right + 10min);
    put("k");
  }
  EXPECT_EQ(must(store->revision_at(FakeClock::start + 30min)), first);
  EXPECT_EQ(must(store->revision_at(clock->now())), store->head());
  EXPECT_EQ(code_of(store->revision_at(FakeClock::start - 1h)), Code::compacted);

  clock->advance(1h);
  put("k");
  clock->set(clock->now() - 30min);
  put("k");
  EXPECT_EQ(code_of(store->revision_at(clock->now())), Code::failed_precondition);
}

TEST_F(Runs, a_built_store_has_new_revisions_no_history_and_leases_that_run_out) {
  const Revision above{store::clock_revision(clock->now()).value + 1'000'000'000};
  auto builder = must(build_store({path(), 42, above, options.files, clock}));
  must(builder->add({"b", "first", {5}, {9}, 3, {7}}));
  must(builder->add({"a", "second", {6}, {10}, 1}));
  must(builder->add({"orphan", "its lease is unknown", {6}, {10}, 1, {8}}));
  builder->add_lease({7}, 15s);
  const Revision head = must(builder->finish());
  lose_power();
  open();

  const Entry b = *must(store->get("b"));
  EXPECT_EQ(b, (Entry{"b", "first", {5}, b.mod_revision, 3, {7}}));
  EXPECT_GT(b.mod_revision, above);
  EXPECT_EQ(must(store->get("a"))->mod_revision, b.mod_revision.next());
  EXPECT_EQ(store->status().store_id, 42);
  EXPECT_EQ(store->floor(), head);
  EXPECT_EQ(code_of(store->renew({7})), Code::lease_not_found);
  clock->advance(16s);
  EXPECT_TRUE(eventually([&] { return count() == 1; }));
}

}  // namespace
}  // namespace keelson::test
