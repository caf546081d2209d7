#include <future>

#include "tests/support/etcd/wire.h"
#include "tests/support/peers.h"

namespace keelson::test {
namespace {

constexpr int million = 1'000'000;

void store_a_million_keys(Wire& wire) {
  constexpr int batch = 20'000;
  pb::TxnRequest txn;
  for (int i = 0; i < batch; ++i) txn.add_success();
  for (int next = 0; next < million;) {
    for (pb::RequestOp& op : *txn.mutable_success()) {
      op.mutable_request_put()->set_key("k" + std::to_string(million + next++));
    }
    wire.ok(rpc::txn, txn);
  }
}

TEST(LargeRanges, other_clients_are_served_while_a_million_keys_are_read) {
  const ScratchDir dir;
  const EtcdServer server({keelson_binary(), "etcd"}, dir / "data", {"--max-txn-ops=20000"});
  Wire wire(server.url());
  store_a_million_keys(wire);
  const auto reader = must(net::HttpClient::create(must(net::Endpoint::parse(server.url()))));

  const std::string all = R"("key":"aw==","range_end":"bA==","keys_only":true)";
  for (const auto& [path, body] : std::vector<std::pair<std::string, std::string>>{
           {"/v3/kv/range", "{" + all + "}"},
           {"/v3/kv/range",
            "{" + all + R"(,"limit":1,"sort_order":"DESCEND","sort_target":"MOD"})"},
           {"/v3/kv/txn", R"({"success":[{"request_range":{)" + all + "}}]}"}}) {
    // The head of a reply comes when all the work is done, so sending it is not counted.
    const net::ClientRequest request{"POST", path, {}, body, std::chrono::minutes(5)};
    auto head =
        std::async(std::launch::async, [&] { return must(reader->open(request))->head().status; });
    int served = 0;
    while (head.wait_for(std::chrono::milliseconds(1)) == std::future_status::timeout) {
      wire.get("k1000000");
      ++served;
    }
    EXPECT_EQ(head.get(), 200);
    EXPECT_GE(served, 8) << body;
  }
}

}  // namespace
}  // namespace keelson::test
