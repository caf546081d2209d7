#include <gmock/gmock.h>

#include <array>
#include <future>

#include "api/net/grpc_framing.h"
#include "api/net/grpc_server.h"
#include "api/net/pipe.h"
#include "api/net/server.h"
#include "api/proto/convert.h"
#include "tests/api/remote/suite/suite.h"

namespace keelson::test {
namespace {

using namespace std::chrono_literals;

std::vector<std::string> keelson_etcd() { return {keelson_binary(), "etcd"}; }

INSTANTIATE_TEST_SUITE_P(through_the_wire, KvSuite, testing::Values(kv_through(keelson_etcd)));
INSTANTIATE_TEST_SUITE_P(keelson, RemoteSuite, testing::Values(ServerCommand(keelson_etcd)));

// Takes every call, and fails the first two after they have arrived.
class FlakyServer {
 public:
  [[nodiscard]] std::string url() const { return endpoint_.url(); }
  [[nodiscard]] int calls() const { return calls_; }

 private:
  void serve(const net::ExchangePtr& exchange) {
    const int call = ++calls_;
    if (call == 1) return exchange->abort();
    if (call == 2) return net::GrpcCall(exchange).fail({net::GrpcCode::unavailable, "timed out"});
    net::GrpcCall(exchange).reply("");
  }

  std::atomic<int> calls_ = 0;
  net::Loop loop_;
  net::Server server_{loop_};
  net::Endpoint endpoint_ = must(
      server_.listen({.host = "127.0.0.1"}, [this](const auto& exchange) { serve(exchange); }));
};

TEST(RemoteKv, never_repeats_a_write_that_may_have_arrived) {
  const FlakyServer server;
  const auto kv = connect_kv({server.url()});
  for (const int calls : {1, 2}) {
    EXPECT_EQ(code_of(kv->commit(Txn{}.put("k", "v"))), Code::unavailable);
    EXPECT_EQ(server.calls(), calls);
  }
}

TEST(RemoteKv, reads_the_addresses_of_a_cluster) {
  const auto read = [](std::string_view url, bool tls = false) {
    const auto endpoints = remote::parse_endpoints(url, tls);
    if (!endpoints) return endpoints.error().message;
    std::string urls;
    for (const net::Endpoint& endpoint : *endpoints) urls.append(endpoint.url()).append(" ");
    return urls;
  };
  EXPECT_EQ(read("etcd://a,b:1, [::1],a/"), "http://a:2379 http://b:1 http://[::1]:2379 ");
  EXPECT_EQ(read("etcd://a,etcd://b", true), "https://a:2379 https://b:2379 ");
  EXPECT_EQ(read("etcds://a,b"), "https://a:2379 https://b:2379 ");
  EXPECT_EQ(read("https://a:1,https://b:2"), "https://a:1 https://b:2 ");
  EXPECT_THAT(read("http://a", true), testing::HasSubstr("no TLS"));
  for (const char* bad : {"", "a:2379", "etcd://", "etcd://a,,b", "etcd://a/path", "etcd://a:port",
                          "mysql://a", "etcd://ann:sesame@a"}) {
    EXPECT_THAT(read(bad), testing::StartsWith("cannot read the store's address")) << bad;
    EXPECT_THAT(read(bad), testing::Not(testing::HasSubstr("sesame")));
  }
}

TEST(RemoteKv, repeats_a_read) {
  const FlakyServer server;
  EXPECT_TRUE(connect_kv({server.url()})->commit({.success = {Range{.keys = {"k"}}}}));
  EXPECT_EQ(server.calls(), 3);
}

TEST(RemoteKv, takes_no_progress_from_before_its_watch_is_confirmed) {
  proto::pb::RangeResponse head;
  head.mutable_header()->set_revision(1);
  std::array<proto::pb::WatchResponse, 3> replies;
  replies[0].mutable_header()->set_revision(2);
  replies[1].set_created(true);
  mvccpb::KeyValue& written = *replies[2].add_events()->mutable_kv();
  written.set_key("k");
  written.set_mod_revision(2);

  net::Loop loop;
  net::Server server(loop);
  const auto serve = [&](const net::ExchangePtr& exchange) {
    if (exchange->request().path().ends_with("/Range")) {
      return net::GrpcCall(exchange).reply(head.SerializeAsString());
    }
    std::string body;
    for (const auto& reply : replies) body += net::frame_message(reply.SerializeAsString());
    exchange->on_close([exchange] {});
    std::ignore = net::respond_piped(exchange, net::make_response(200, "application/grpc", body));
  };
  const auto kv = connect_kv({must(server.listen({.host = "127.0.0.1"}, serve)).url()});
  WatchReader reader(*kv, {.keys = {"k"}});
  EXPECT_THAT(reader.keys_through({2}), testing::ElementsAre("k"));
}

TEST(RemoteKv, events_that_may_not_be_delivered_end_the_watcher) {
  const ScratchDir scratch;
  const EtcdServer server(keelson_etcd(), scratch / "data");
  bool allowed = false;
  const auto ask = [&] { return allowed ? Result<>() : fail(Code::unavailable, "not now"); };
  const auto kv = connect_kv({server.url()}, {.may_deliver = ask});
  const auto watcher = must(kv->watch({.keys = {"k"}}, [] {}));
  must(watcher->poll());
  must(kv->commit(Txn{}.put("k", "v")));
  EXPECT_TRUE(eventually([&] { return !watcher->poll(); }, 20s));
  allowed = true;
  EXPECT_EQ(code_of(watcher->poll()), Code::unavailable) << "it must not go on past the gap";
}

TEST(RemoteKv, with_no_server_it_names_the_address_and_bounds_what_waits) {
  const std::string url = fmt::format("http://127.0.0.1:{}", free_port());
  std::vector<std::optional<Code>> codes;
  {
    const auto kv = connect_kv({url}, {.request_timeout = 1s, .max_pending_commits = 1});
    EXPECT_THAT(kv->get("k").error().message, testing::HasSubstr(url));
    std::promise<void> refused;
    kv->commit(Txn{}.put("k", "v"), [&, after = refused.get_future()](const Result<Outcome>& got) {
      after.wait();
      codes.push_back(code_of(got));
    });
    kv->commit(Txn{}.put("k", "v"),
               [&](const Result<Outcome>& got) { codes.push_back(code_of(got)); });
    refused.set_value();
  }
  EXPECT_THAT(codes, testing::ElementsAre(Code::overloaded, Code::unavailable));
}

}  // namespace
}  // namespace keelson::test
