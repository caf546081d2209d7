#include <gmock/gmock.h>

#include <future>
#include <thread>

#include "tests/support/etcd/served.h"

namespace keelson::test {
namespace {

class Contests : public OverBoth {
 protected:
  Contests() {
    for (int id = 1; id <= 4; ++id) wire.ok(rpc::grant, fmt::format("ID: {} TTL: 600", id));
  }

  // Returns once the contender is in line. The future gives its error, or nothing when it has won.
  std::future<std::string> queue_for_lock(int lease) {
    auto result = std::async(std::launch::async, [this, lease] {
      return wire.error(rpc::lock, fmt::format("name: 'l' lease: {}", lease));
    });
    EXPECT_TRUE(eventually([&] { return wire.get(fmt::format("l/{}", lease)).has_value(); }));
    return result;
  }

  bool is_watched_by(size_t contenders) {
    return eventually([&] { return server.hub().status().watchers == 2 * contenders; });
  }
};
KEELSON_OVER_BOTH(Contests);

TEST_P(Contests, a_lock_goes_to_one_holder_at_a_time_in_order) {
  EXPECT_EQ(wire.ok(rpc::lock, "name: 'l' lease: 1").key(), "l/1");
  EXPECT_EQ(wire.ok(rpc::lock, "name: 'l' lease: 1").key(), "l/1");
  auto second = queue_for_lock(2);
  auto third = queue_for_lock(3);
  auto fourth = queue_for_lock(4);
  ASSERT_TRUE(is_watched_by(3));

  wire.ok(rpc::revoke, "ID: 3");
  EXPECT_EQ(third.get(), "2 mutex: session is expired");
  wire.ok(rpc::unlock, "key: 'l/1'");
  EXPECT_EQ(second.get(), "");
  ASSERT_TRUE(is_watched_by(1));
  EXPECT_EQ(fourth.wait_for(std::chrono::seconds(0)), std::future_status::timeout);
  wire.ok(rpc::revoke, "ID: 2");
  EXPECT_EQ(fourth.get(), "");
}

TEST_P(Contests, a_contender_that_leaves_gives_up_its_place) {
  wire.ok(rpc::lock, "name: 'l' lease: 1");
  if (GetParam() == Via::grpc) {
    auto call = wire.open(rpc::lock, "name: 'l' lease: 2");
    call.raw.close_send();
    ASSERT_TRUE(is_watched_by(1));
  } else {
    const auto http = must(net::HttpClient::create(must(net::Endpoint::parse(server.url()))));
    const std::jthread call([&](const std::stop_token& stop) {
      EXPECT_FALSE(http->send({.method = "POST",
                               .target = "/v3/lock/lock",
                               .body = R"({"name":"bA==","lease":2})",
                               .stop = stop}));
    });
    ASSERT_TRUE(is_watched_by(1));
  }
  EXPECT_TRUE(eventually([&] { return !wire.get("l/2"); }));
  EXPECT_TRUE(is_watched_by(0));
  EXPECT_TRUE(wire.get("l/1"));
}

TEST_P(Contests, a_lock_needs_a_live_lease_or_gets_one) {
  EXPECT_EQ(wire.error(rpc::lock, "name: 'l' lease: 99"),
            "5 etcdserver: requested lease not found");
  const std::string key = wire.ok(rpc::lock, "name: 'l'").key();
  EXPECT_TRUE(must(server.store().get(key))->lease);
}

TEST_P(Contests, observers_see_each_leader_and_its_proclamations) {
  EXPECT_EQ(wire.error(rpc::leader, "name: 'e'"), "2 election: no leader");
  auto observer = wire.open(rpc::observe, "name: 'e'");
  const auto first = wire.ok(rpc::campaign, "name: 'e' lease: 1 value: 'one'");
  const std::string leader = "leader {" + first.leader().ShortDebugString() + "}";
  EXPECT_EQ(observer.next().kv().value(), "one");
  auto second = std::async(std::launch::async, [&] {
    return wire.ok(rpc::campaign, "name: 'e' lease: 2 value: 'two'").leader().key();
  });
  ASSERT_TRUE(eventually([&] { return wire.get("e/2").has_value(); }));

  wire.ok(rpc::proclaim, leader + " value: 'uno'");
  EXPECT_EQ(observer.next().kv().value(), "uno");
  EXPECT_EQ(wire.ok(rpc::leader, "name: 'e'").kv().value(), "uno");
  wire.ok(rpc::resign, leader);
  EXPECT_EQ(second.get(), "e/2");
  EXPECT_EQ(observer.next().kv().value(), "two");
  EXPECT_EQ(wire.error(rpc::proclaim, leader + " value: 'late'"), "2 election: not leader");
}

}  // namespace
}  // namespace keelson::test
