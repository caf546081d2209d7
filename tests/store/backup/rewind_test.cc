#include "store/backup/rewind.h"

#include "store/backup/history.h"
#include "store/backup/snapshot.h"
#include "store/faults/fault_files.h"
#include "tests/support/past/site.h"

namespace keelson::test {
namespace {

Rewound rewind_to(Store& store, Revision target, const RewindScope& scope = {}) {
  return must(apply_rewind(store, must(plan_rewind(store, target, scope))));
}

// Stops a rewind after its first part, as a crash would.
void rewind_one_part(Store& store, Revision target) {
  const auto stop = [](std::string_view, uint64_t, uint64_t) { throw std::range_error("stop"); };
  EXPECT_THROW(must(apply_rewind(store, must(plan_rewind(store, target, {})), stop)),
               std::range_error);
}

TEST(Rewind, commits_only_the_difference_and_can_be_undone) {
  for (const int bystanders : {0, 200}) {  // Few changes are looked up, and many are scanned for.
    Site site;
    Store& store = site.open();
    site.put_many("other", bystanders, "v");
    for (const char* key : {"changed", "erased", "changed-back"}) site.put(key, "old");
    const Revision target = store.head();
    const Values then = values_of(store);
    site.put("changed", "new");
    site.erase("erased");
    site.put("added", "new");
    site.put("changed-back", "new");
    site.put("changed-back", "old");
    site.put("came-and-went", "new");
    const Revision head = site.erase("came-and-went");
    const Values now = values_of(store);

    const Rewound rewound = rewind_to(store, target);
    EXPECT_EQ(values_of(store), then);
    EXPECT_EQ(rewound.before, head);
    EXPECT_EQ(rewound.after, head.next());
    std::vector<std::string> written;
    must(read_history(store, {.first = head.next()}, [&](Event&& event) {
      written.push_back(event.entry.key);
      return Result<>();
    }));
    EXPECT_THAT(written, testing::ElementsAre("changed", "erased", "added"));

    rewind_to(store, rewound.before);
    EXPECT_EQ(values_of(store), now);
  }
}

TEST(Rewind, reaches_across_restarts) {
  Site site;
  site.open();
  const Revision target = site.put("a", "1");
  site.open();
  site.put("a", "2");
  site.open();
  site.put("b", "2");
  rewind_to(site.open(), target);
  EXPECT_EQ(values_of(*site.store), (Values{{"a", "1"}}));
}

TEST(Rewind, stays_within_its_prefix_and_leaves_kept_keys) {
  for (const bool from_image : {false, true}) {
    Site site;
    Store& store = site.open();
    for (const char* key : {"app/a", "app/keep/a", "apq"}) site.put(key, "old");
    const Revision target = site.put("app/erased", "old");
    const auto image = must(open_snapshot(site.backup()));
    for (const char* key : {"app/a", "app/b", "app/keep/a", "apq"}) site.put(key, "new");
    site.erase("app/erased");
    const RewindScope scope{"app/", {"app/keep/"}};
    const RewindPlan plan =
        must(from_image ? plan_rewind(store, *image, scope) : plan_rewind(store, target, scope));
    EXPECT_EQ(plan.left_alone, 1);
    must(apply_rewind(store, plan));
    EXPECT_EQ(
        values_of(store),
        (Values{{"app/a", "old"}, {"app/erased", "old"}, {"app/keep/a", "new"}, {"apq", "new"}}));
  }
}

TEST(Rewind, leaves_leases_locks_and_the_compactor_key_alone) {
  Site site;
  Store& store = site.open();
  const auto grant = [&] { return must(store.grant({}, std::chrono::seconds(60))).id; };
  const LeaseId expired = grant();
  site.put("member", "v", expired);
  const Revision target = site.put("lock/first", "", grant());
  must(store.revoke(expired));
  site.erase("lock/first");
  site.put("lock/second", "", grant());
  site.put("compact_rev_key", "7");
  const Contents before = contents_of(store);

  const Rewound rewound = rewind_to(store, target);
  EXPECT_EQ(contents_of(store), before);
  EXPECT_EQ(rewound.before, rewound.after);
}

TEST(Rewind, refuses_a_revision_that_the_store_does_not_have) {
  Site site;
  Store& store = site.open();
  const Revision old = site.put("a", "1");
  must(store.compact(site.put("a", "2")));
  EXPECT_EQ(code_of(plan_rewind(store, old, {})), Code::compacted);
  EXPECT_EQ(code_of(plan_rewind(store, store.head().next(), {})), Code::future_revision);
  EXPECT_EQ(code_of(plan_rewind(store, Revision(), {})), Code::invalid_argument);
}

class LongRewind : public testing::Test {
 protected:
  // Each value fills a part.
  void SetUp() override {
    site.open();
    for (const char* key : {"a", "b", "c"}) target = site.put(key, old_value);
    for (const char* key : {"a", "b", "c", "d"}) site.put(key, "new");
    rewind_one_part(*site.store, target);
    ASSERT_EQ(must(site.store->get("b"))->value, "new");
  }

  const std::string old_value = std::string(rewind_part_bytes * 2 / 3, 'o');
  Site site;
  Revision target;
};

TEST_F(LongRewind, is_finished_at_the_next_start_even_without_its_history) {
  must(site.store->compact(site.store->head()));
  EXPECT_TRUE(must(finish_rewind(site.open())));
  EXPECT_TRUE(values_of(*site.store) ==
              (Values{{"a", old_value}, {"b", old_value}, {"c", old_value}}));
  EXPECT_FALSE(must(finish_rewind(site.open())));
  EXPECT_EQ(site.store->settings(), Settings());
}

TEST_F(LongRewind, when_finished_later_spares_newer_writes) {
  site.put("a", "newer");
  site.put("c", "newer");
  must(finish_rewind(site.open()));
  EXPECT_TRUE(values_of(*site.store) == (Values{{"a", "newer"}, {"b", old_value}, {"c", "newer"}}));
}

TEST_F(LongRewind, when_finished_later_spares_newer_deletions) {
  site.erase("b");
  must(finish_rewind(site.open()));
  EXPECT_TRUE(values_of(*site.store) == (Values{{"a", old_value}, {"c", old_value}}));
}

TEST_F(LongRewind, when_finished_later_still_creates_keys) {
  site.put("a", "new");
  site.erase("c");
  rewind_one_part(*site.store, target);
  must(finish_rewind(site.open()));
  EXPECT_TRUE(values_of(*site.store) ==
              (Values{{"a", old_value}, {"b", old_value}, {"c", old_value}}));
}

TEST_F(LongRewind, that_reported_a_full_disk_is_not_taken_up_at_a_later_start) {
  site.close();
  const auto faults = make_fault_files(site.scratch.path(), 1);
  site.options.files = faults->files();
  site.open();
  const auto fill_disk = [&](std::string_view, uint64_t, uint64_t) { faults->set_free_bytes(0); };
  RewindPlan plan = must(plan_rewind(*site.store, target, {}));
  EXPECT_EQ(code_of(apply_rewind(*site.store, plan, fill_disk)), Code::disk_full);
  faults->set_free_bytes(uint64_t{1} << 40);
  plan.present.reset();
  EXPECT_FALSE(must(finish_rewind(site.open())));
  EXPECT_TRUE(must(site.store->get("c"))->value == "new");
  EXPECT_EQ(site.store->settings(), Settings());
}

TEST_F(LongRewind, that_one_start_could_not_finish_is_not_taken_up_by_the_next) {
  site.options.quota_bytes = rewind_part_bytes;
  EXPECT_FALSE(finish_rewind(site.open()).has_value());
  site.options.quota_bytes = 0;
  EXPECT_FALSE(must(finish_rewind(site.open())));
  EXPECT_TRUE(must(site.store->get("c"))->value == "new");
}

TEST_F(LongRewind, is_not_finished_from_a_damaged_plan) {
  site.close();
  must(flip_bit(store_path(site.options.directory) / "rewind.plan", rewind_part_bytes));
  EXPECT_EQ(code_of(finish_rewind(site.open())), Code::corrupt);
  EXPECT_EQ(must(site.store->get("b"))->value, "new");

  rewind_to(*site.store, target);
  EXPECT_FALSE(must(finish_rewind(site.open())));
}

TEST_F(LongRewind, is_not_carried_into_a_restore) {
  must(site.restore({site.backup()}));
  EXPECT_FALSE(must(finish_rewind(site.open())));
}

}  // namespace
}  // namespace keelson::test
