#include "tests/store/fixture.h"

namespace keelson::test {
namespace {

class Leases : public StoreTest {
 protected:
  LeaseId grant_with_key(std::chrono::seconds ttl) const {
    const LeaseId id = must(store->grant({}, ttl)).id;
    put("k", "v", id);
    return id;
  }
  std::chrono::milliseconds remaining(LeaseId id) const {
    return must(store->lease(id, false)).remaining;
  }
  // Lets time pass, and waits until the store has written something about it.
  void run_for(std::chrono::seconds time) const {
    const uint64_t syncs = store->status().syncs;
    clock->advance(time);
    ASSERT_TRUE(eventually([&] { return store->status().syncs > syncs; }));
  }
};

TEST_F(Leases, a_short_lease_gets_its_full_time_after_a_crash) {
  open();
  const LeaseId id = grant_with_key(10s);
  clock->advance(8s);
  const uint64_t syncs = store->status().syncs;
  must(store->renew(id));
  EXPECT_EQ(store->status().syncs, syncs);
  lose_power();
  open();
  EXPECT_EQ(remaining(id), 10s);
  EXPECT_THAT(must(store->lease(id, true)).keys, ElementsAre("k"));
}

TEST_F(Leases, frequent_crashes_cannot_keep_a_long_lease) {
  open();
  const LeaseId id = grant_with_key(100s);
  for (auto left = 80s; left > 0s; left -= 20s) {
    run_for(20s);
    lose_power();
    clock->advance(1h);  // Its holder could not have renewed it meanwhile.
    open();
    ASSERT_EQ(remaining(id), left);
  }
  clock->advance(20s);
  EXPECT_TRUE(eventually([&] { return !has("k"); }));
}

TEST_F(Leases, the_renewal_of_a_long_lease_survives_a_crash) {
  open();
  const LeaseId id = grant_with_key(100s);
  run_for(90s);
  must(store->renew(id));
  lose_power();
  open();
  EXPECT_EQ(remaining(id), 100s);
}

TEST_F(Leases, the_wall_clock_neither_expires_nor_extends_one) {
  open();
  const LeaseId id = grant_with_key(100s);
  for (const auto leap : {24h, -48h}) {
    clock->set(clock->now() + leap);
    put("other");
    open();
    EXPECT_EQ(remaining(id), 100s);
  }
}

TEST_F(Leases, one_whose_expiry_cannot_be_written_stays_due) {
  open();
  const LeaseId id = grant_with_key(5s);
  faults->set_free_bytes(0);
  faults->fail_syncs(1000);
  clock->advance(6s);
  ASSERT_TRUE(eventually([&] { return store->status().failure.has_value(); }));
  EXPECT_EQ(code_of(store->renew(id)), Code::lease_not_found);
  faults->set_free_bytes(1 << 30);
  faults->fail_syncs(0);
  EXPECT_TRUE(eventually([&] { return !has("k") && store->leases().empty(); }));
}

TEST_F(Leases, grants_puts_and_revokes_in_one_batch_see_each_other) {
  open();
  const LeaseId id = grant_with_key(60s);
  faults->hold_syncs(true);
  auto held = put_later("holds the sync");
  const auto ignore = [](const auto&) {};
  store->commit(Txn{}.put("first", "v", id), ignore);
  store->revoke(id, ignore);
  store->grant(id, 90s, ignore);
  store->commit(Txn{}.put("second", "v", id), ignore);
  faults->hold_syncs(false);
  must(held.get());
  put("barrier");

  for (int opening = 0; opening < 2; ++opening, open()) {
    EXPECT_FALSE(has("k") || has("first"));
    EXPECT_EQ(must(store->lease(id, true)).ttl, 90s);
    EXPECT_THAT(must(store->lease(id, true)).keys, ElementsAre("second"));
  }
}

}  // namespace
}  // namespace keelson::test
