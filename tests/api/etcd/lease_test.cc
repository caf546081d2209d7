#include <gmock/gmock.h>

#include "store/faults/fault_files.h"
#include "tests/support/etcd/served.h"
#include "tests/support/fake_clock.h"

namespace keelson::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

struct WithFakeClock {
  std::shared_ptr<FakeClock> clock = std::make_shared<FakeClock>();
};

class Leases : protected WithFakeClock, public OverBoth {
 protected:
  Leases() : OverBoth({.store = {.clock = clock}}) {}
  int64_t ttl(int id) { return wire.ok(rpc::time_to_live, fmt::format("ID: {}", id)).ttl(); }
};
KEELSON_OVER_BOTH(Leases);

TEST_P(Leases, a_lease_is_granted_renewed_listed_and_revoked) {
  EXPECT_EQ(wire.ok(rpc::grant, "ID: 7 TTL: 100").ttl(), 100);
  EXPECT_EQ(wire.error(rpc::grant, "ID: 7 TTL: 100"), "9 etcdserver: lease already exists");
  wire.put("a", "1", 7);
  clock->advance(30s);
  const auto life = wire.ok(rpc::time_to_live, "ID: 7 keys: true");
  EXPECT_EQ(life.ttl(), 70);
  EXPECT_EQ(life.grantedttl(), 100);
  EXPECT_THAT(life.keys(), ElementsAre("a"));
  EXPECT_EQ(wire.open(rpc::keep_alive, "ID: 7").next().ttl(), 100);
  EXPECT_EQ(ttl(7), 100);
  EXPECT_EQ(wire.ok(rpc::leases).leases(0).id(), 7);

  wire.ok(rpc::revoke, "ID: 7");
  EXPECT_EQ(wire.get("a"), std::nullopt);
  EXPECT_EQ(ttl(7), -1);
  const auto missing = wire.open(rpc::keep_alive, "ID: 7").next();
  EXPECT_EQ(missing.id(), 7);
  EXPECT_EQ(missing.ttl(), 0);
  EXPECT_EQ(wire.error(rpc::revoke, "ID: 7"), "5 etcdserver: requested lease not found");
}

TEST_P(Leases, only_time_that_passes_expires_a_lease) {
  wire.ok(rpc::grant, "ID: 7 TTL: 10");
  wire.put("a", "1", 7);
  WatchStream stream = wire.watch("key: 'a'");
  clock->set(FakeClock::start + 24h);
  EXPECT_EQ(ttl(7), 10);
  clock->set(FakeClock::start - 24h);
  clock->advance(11s);
  EXPECT_THAT(next_events(stream, 1), ElementsAre("DELETE a"));
}

TEST_P(Leases, a_long_lease_keeps_the_time_that_it_had_left_over_a_restart) {
  wire.ok(rpc::grant, "ID: 7 TTL: 3600");
  wire.put("a", "1", 7);
  clock->advance(3000s);
  server.restart();
  Wire again(server.url(), GetParam());
  EXPECT_EQ(again.get("a"), "1");
  const int64_t left = again.ok(rpc::time_to_live, "ID: 7").ttl();
  EXPECT_GE(left, 600);
  EXPECT_LT(left, 1200);
}

TEST(Expiry, a_lease_stays_due_until_its_revocation_is_on_disk) {
  const ScratchDir root;
  const auto faults = make_fault_files(root.path(), seed());
  const auto clock = std::make_shared<FakeClock>();
  Served server({.store = {.directory = root / "data", .files = faults->files(), .clock = clock}});
  Wire wire(server.url());
  wire.ok(rpc::grant, "ID: 7 TTL: 5");
  wire.put("a", "1", 7);
  faults->fail_syncs(1'000'000);
  clock->advance(6s);
  ASSERT_TRUE(eventually([&] { return wire.page("/health").status == 503; }));
  EXPECT_EQ(wire.get("a"), "1");
  faults->fail_syncs(0);
  EXPECT_TRUE(eventually([&] {
    clock->advance(100ms);
    return !wire.get("a") && wire.page("/health").status == 200;
  }));
}

TEST(KeepAlive, answers_in_order_and_ends_well_after_the_half_close) {
  Served server;
  Wire wire(server.url());
  wire.ok(rpc::grant, "ID: 1 TTL: 100000");
  wire.ok(rpc::grant, "ID: 2 TTL: 30");
  auto stream = wire.open(rpc::keep_alive, "ID: 1");
  stream.send("ID: 2");
  stream.raw.close_send();
  EXPECT_EQ(stream.next().ttl(), 100000);
  EXPECT_EQ(stream.next().ttl(), 30);
  EXPECT_EQ(stream.ending(), "0 ");
}

}  // namespace
}  // namespace keelson::test
