#include <gmock/gmock.h>

#include <future>
#include <set>
#include <thread>

#include "tests/support/etcd/served.h"

namespace keelson::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

class Keys : public OverBoth {};
KEELSON_OVER_BOTH(Keys);

TEST_P(Keys, a_put_is_read_back_with_its_revisions_and_erased) {
  EXPECT_EQ(wire.put("a", "1"), 2);
  const auto replaced = wire.ok(rpc::put, "key: 'a' value: '\\377\\000' prev_kv: true");
  EXPECT_EQ(replaced.prev_kv().value(), "1");
  EXPECT_EQ(wire.ok(rpc::range, "key: 'a'").kvs(0).ShortDebugString(),
            R"(key: "a" create_revision: 2 mod_revision: 3 version: 2 value: "\377\000")");
  const auto old = wire.ok(rpc::range, "key: 'a' revision: 2");
  EXPECT_EQ(old.kvs(0).value(), "1");
  EXPECT_EQ(old.header().revision(), 3);
  EXPECT_EQ(wire.ok(rpc::erase, "key: 'a' range_end: '\\0'").deleted(), 1);
  EXPECT_EQ(wire.get("a"), std::nullopt);
}

TEST_P(Keys, concurrent_puts_each_get_their_own_revision) {
  std::vector<std::future<void>> clients;
  clients.reserve(6);
  for (int client = 0; client < 6; ++client) {
    clients.push_back(std::async(std::launch::async, [&, client] {
      for (int i = 0; i < 40; ++i) {
        const std::string key = fmt::format("{}/{}", client, i);
        const int64_t revision = wire.put(key, "v");
        EXPECT_EQ(must(server.store().get(key))->mod_revision.value, revision);
      }
    }));
  }
  for (auto& client : clients) client.get();
  EXPECT_EQ(server.store().head().value, 1 + 6 * 40);
}

TEST_P(Keys, operations_of_a_transaction_see_earlier_ones) {
  wire.put("gone", "x");
  const auto reply = wire.ok(rpc::txn, R"(
      success { request_put { key: 'k' value: '1' } } success { request_range { key: 'k' } }
      success { request_delete_range { key: 'gone' } } success { request_range { key: 'gone' } })");
  const mvccpb::KeyValue& seen = reply.responses(1).response_range().kvs(0);
  EXPECT_EQ(seen.value(), "1");
  EXPECT_EQ(seen.mod_revision(), reply.header().revision());
  EXPECT_EQ(reply.responses(3).response_range().count(), 0);
}

TEST_P(Keys, a_read_only_transaction_sees_one_revision) {
  wire.put("k", "first");
  const std::jthread writer([&](const std::stop_token& stop) {
    for (int i = 0; !stop.stop_requested(); ++i) {
      must(server.store().commit(Txn{}.put("k", std::to_string(i))));
    }
  });
  std::set<std::string> values;
  while (values.size() < 100) {
    const auto reply = wire.ok(rpc::txn, R"(
        success { request_range { key: 'k' serializable: true } }
        success { request_range { key: 'a' range_end: 'z' serializable: true } })");
    const std::string& value = reply.responses(0).response_range().kvs(0).value();
    ASSERT_EQ(reply.responses(1).response_range().kvs(0).value(), value);
    values.insert(value);
  }
}

TEST_P(Keys, a_transaction_whose_read_fails_changes_nothing) {
  wire.put("k1", "old");
  const int64_t head = wire.put("k1", "new");
  wire.ok(rpc::compact, fmt::format("revision: {}", head));
  WatchStream stream = wire.watch("key: 'k' range_end: 'l'");
  EXPECT_EQ(wire.error(rpc::txn, R"(success { request_put { key: 'k2' value: 'x' } }
                                    success { request_range { key: 'k1' revision: 2 } })"),
            "11 etcdserver: mvcc: required revision has been compacted");
  EXPECT_EQ(wire.put("k3", "next"), head + 1);
  EXPECT_THAT(next_events(stream, 1), ElementsAre("PUT k3=next"));
  server.restart();
  EXPECT_EQ(must(server.store().get("k2")), std::nullopt);
}

TEST_P(Keys, keeping_the_value_of_a_key_that_the_transaction_erased_fails_whole) {
  wire.put("b", "1");
  EXPECT_EQ(wire.error(rpc::txn, R"(success { request_delete_range { key: 'a' range_end: '\0' } }
                                    success { request_put { key: 'b' ignore_value: true } })"),
            "3 etcdserver: key not found");
  EXPECT_EQ(wire.get("b"), "1");
}

TEST_P(Keys, an_enum_outside_its_range_is_refused) {
  EXPECT_EQ(wire.error(rpc::range, "key: 'a' sort_target: 99"),
            "3 etcdserver: invalid sort option");
  EXPECT_EQ(wire.error(rpc::txn, "failure { request_range { key: 'a' sort_order: -1 } }"),
            "3 etcdserver: invalid sort option");
  EXPECT_THAT(wire.error(rpc::txn, "compare { key: 'a' target: 5 }"), StartsWith("3 "));
  EXPECT_THAT(wire.error(rpc::txn, "compare { key: 'a' result: 4 }"), StartsWith("3 "));
  EXPECT_THAT(wire.error(rpc::alarm, "action: 3"), StartsWith("3 "));
  EXPECT_THAT(wire.error(rpc::alarm, "action: ACTIVATE alarm: 9"), StartsWith("3 "));
  wire.ok(rpc::role_add, "name: 'r'");
  EXPECT_THAT(wire.error(rpc::grant_permission, "name: 'r' perm { key: 'a' permType: 3 }"),
              StartsWith("3 "));
  EXPECT_TRUE(wire.open(rpc::watch, "create_request { key: 'a' filters: 2 }").next().canceled());
  EXPECT_EQ(wire.put("a", "still serving"), 2);
}

TEST_P(Keys, a_request_past_a_limit_is_refused) {
  pb::PutRequest put;
  put.set_key("a");
  put.mutable_value()->resize(1'572'000);
  EXPECT_EQ(wire.error(rpc::put, put), "");
  put.mutable_value()->resize(1'573'000);
  EXPECT_EQ(wire.error(rpc::put, put), "3 etcdserver: request is too large");
  put.mutable_value()->resize(2'500'000);
  EXPECT_THAT(wire.error(rpc::put, put), StartsWith("8 "));

  pb::TxnRequest txn;
  for (int i = 0; i < 128; ++i) txn.add_success()->mutable_request_range()->set_key("b");
  EXPECT_EQ(wire.error(rpc::txn, txn), "");
  txn.mutable_success(0)->mutable_request_txn()->add_compare()->set_key("b");
  EXPECT_EQ(wire.error(rpc::txn, txn), "3 etcdserver: too many operations in txn request");
}

TEST_P(Keys, large_replies_come_whole_from_the_workers) {
  Txn txn;
  for (int i = 0; i < 600; ++i) {
    txn.success.emplace_back(Put{fmt::format("k{:03}", i), std::string(1000, 'v')});
  }
  must(server.store().commit(txn));
  const auto all = wire.ok(rpc::range, "key: 'k' range_end: 'l'");
  ASSERT_EQ(all.kvs_size(), 600);
  EXPECT_EQ(all.kvs(599).key(), "k599");
  EXPECT_EQ(wire.ok(rpc::erase, "key: 'k' range_end: 'l' prev_kv: true").prev_kvs_size(), 600);
}

TEST(Transactions, nest_as_deeply_as_the_limit_on_operations_allows) {
  Served server;
  Wire wire(server.url());
  const auto nested = [](int depth) {
    pb::TxnRequest request;
    pb::TxnRequest* inner = &request;
    while (--depth > 0) inner = inner->add_success()->mutable_request_txn();
    inner->add_success()->mutable_request_put()->set_key("deep");
    return request;
  };
  EXPECT_EQ(wire.error(rpc::txn, nested(128)), "");
  EXPECT_EQ(wire.error(rpc::txn, nested(129)), "3 etcdserver: too many operations in txn request");
  EXPECT_THAT(wire.error(rpc::txn, nested(1000)), StartsWith("13 "));
}

TEST(Transactions, bytes_that_are_no_request_harm_only_their_call) {
  Served server;
  Wire wire(server.url());
  const net::GrpcReply reply = wire.channel().call(rpc::put.path, "\xff\xff\xff");
  EXPECT_EQ(reply.status.code, net::GrpcCode::internal);
  EXPECT_THAT(reply.status.message, HasSubstr("PutRequest"));
  EXPECT_EQ(wire.put("a", "1"), 2);
}

TEST(Transactions, cannot_multiply_a_large_value_past_the_limit_on_reads) {
  Served server;
  Wire wire(server.url());
  wire.put("large", std::string(size_t{1} << 20, 'v'));
  wire.put("small", "v");
  const auto gets = [](const std::string& key, int side) {
    pb::TxnRequest request;
    for (int i = 0; i < side; ++i) {
      pb::TxnRequest* inner = request.add_success()->mutable_request_txn();
      for (int j = 0; j < side; ++j) inner->add_success()->mutable_request_range()->set_key(key);
    }
    return request;
  };
  EXPECT_THAT(wire.error(rpc::txn, gets("large", 40)), StartsWith("8 the reply would be too"));
  EXPECT_EQ(wire.error(rpc::txn, gets("large", 1)), "");
  EXPECT_EQ(wire.error(rpc::txn, gets("small", 64)), "");
}

}  // namespace
}  // namespace keelson::test
