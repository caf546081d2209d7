#include "watch/memory_budget.h"

#include <gmock/gmock.h>

namespace keelson {
namespace {

TEST(MemoryBudget, the_buffers_take_a_quarter_of_it_at_most_and_none_grows) {
  constexpr uint64_t budget = uint64_t{64} << 20;
  StoreOptions store{.cache_bytes = 4096};
  WatchHubOptions hub;
  ASSERT_TRUE(fit_memory_budget(budget, store, hub));
  EXPECT_EQ(store.cache_bytes, 4096);
  EXPECT_LE(store.cache_bytes + 2 * store.write_buffer_bytes + store.max_queued_bytes +
                hub.total_buffer_bytes,
            budget / 4);
}

TEST(MemoryBudget, none_changes_nothing_and_one_too_small_is_refused) {
  StoreOptions store;
  WatchHubOptions hub;
  ASSERT_TRUE(fit_memory_budget(0, store, hub));
  EXPECT_EQ(store.cache_bytes, StoreOptions().cache_bytes);
  const Result<> small = fit_memory_budget(least_memory_budget - 1, store, hub);
  ASSERT_FALSE(small);
  EXPECT_THAT(small.error().message, testing::HasSubstr("48 MiB"));
}

}  // namespace
}  // namespace keelson
