#include "store/inspect.h"
#include "tests/store/fixture.h"

namespace keelson::test {
namespace {

class Compaction : public StoreTest {
 protected:
  uint64_t database_bytes() const {
    uint64_t bytes = 0;
    for (const Path& file : files_ending("")) bytes += Files().size(file).value_or(0);
    return bytes;
  }
  void compact_all() const {
    must(store->compact(put("marker")));
    must(store->reclaim());
  }
  void fill_until_the_index_is_saved() const {
    fill("k", 100'000);
    ASSERT_TRUE(eventually([&] { return exists(path() / "INDEX"); }));
  }
};

TEST_F(Compaction, gives_the_disk_space_back_unasked) {
  open();
  for (int i = 0; i < 40; ++i) put("big", std::string(1 << 20, 'x'));
  ASSERT_GT(database_bytes(), 40 << 20);
  must(store->compact(store->head()));
  EXPECT_TRUE(eventually([&] { return database_bytes() < 3 << 20; }));
  EXPECT_EQ(store->status().history_bytes, 0);
  EXPECT_EQ(must(store->get("big"))->version, 40);
}

TEST_F(Compaction, leaves_a_view_what_it_needs) {
  open();
  put("k", "old");
  auto view = must(store->view());
  put("k", "new");
  compact_all();
  EXPECT_EQ(must(view->range({.keys = {"k"}})).entries.at(0).value, "old");
  view.reset();
  EXPECT_TRUE(eventually([&] { return store->status().history_bytes == 0; }));
}

TEST_F(Compaction, by_count_counts_real_revisions) {
  options.retention.revisions = 20;
  open();
  std::vector<Revision> written;
  for (int i = 0; i < 30; ++i) {
    if (i == 20) open();
    written.push_back(put("k"));
  }
  // Twenty lie above the floor: ten writes and the empty start of their run, and nine before.
  EXPECT_TRUE(eventually([&] { return store->floor() >= written[8]; }));
  EXPECT_LE(store->floor(), written[10]);
}

TEST_F(Compaction, by_age_keeps_the_state_of_that_long_ago_and_distrusts_a_leap) {
  options.retention.age = 24h;
  open();
  put("k", "1");
  const Revision then = put("k", "2");
  clock->advance(20h);
  put("k", "3");
  clock->advance(5h);
  ASSERT_TRUE(eventually([&] { return store->floor() == then; }));

  clock->set(clock->now() + 1000h);
  put("k", "4");
  EXPECT_FALSE(eventually([&] { return store->floor() > then; }, 1500ms));
}

TEST_F(Compaction, by_size_bounds_history_and_keeps_some) {
  options.retention.bytes = 100'000;
  open();
  for (int i = 0; i < 1000; ++i) put("k", std::string(1000, 'x'));
  EXPECT_TRUE(eventually([&] { return store->status().history_bytes <= 100'000; }));
  EXPECT_GT(store->status().history_bytes, 40'000);
}

TEST_F(Compaction, a_key_erased_after_the_index_was_saved_stays_erased) {
  open();
  fill_until_the_index_is_saved();
  put("k0000002", "replaced");
  must(store->commit(Txn{}.erase("k0000001")));
  must(store->compact(put("marker")));
  ASSERT_TRUE(eventually([&] { return store->status().history_bytes < 100; }));
  kill();
  must(must(inspect_store({path()}))->verify());
  open();
  EXPECT_FALSE(has("k0000001"));
  EXPECT_EQ(must(store->get("k0000002"))->version, 2);
  EXPECT_EQ(count(), 100'000);

  store.reset();
  must(flip_bit(path() / "INDEX", 1000));
  EXPECT_EQ(code_of(must(inspect_store({path()}))->verify()), Code::corrupt);
  open();
  EXPECT_EQ(count(), 100'000);
}

}  // namespace
}  // namespace keelson::test
