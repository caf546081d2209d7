#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/support/etcd/served.h"

namespace keelson::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

class Gateway : public testing::Test {
 protected:
  // The reply without its header.
  std::string post(const std::string& path, const std::string& body) {
    json reply = json::parse(wire.post(path, body).body);
    reply.erase("header");
    return reply.dump();
  }

  Served server{
      {.service = {.allowed_origins = {"https://ui.example"}, .allowed_hosts = {"127.0.0.1"}}}};
  Wire wire{server.url(), Via::gateway};
};

TEST_F(Gateway, replies_use_proto_names_and_strings_and_leave_defaults_out) {
  wire.put("a", "\xfb\xff");
  EXPECT_EQ(post("/v3/kv/range", R"({"key":"YQ=="})"),
            R"({"count":"1","kvs":[{"create_revision":"2","key":"YQ==","mod_revision":"2",)"
            R"("value":"+/8=","version":"1"}]})");
  EXPECT_EQ(post("/v3/kv/txn", R"({"compare":[{"key":"YQ==","target":"MOD"}]})"), "{}");
  EXPECT_EQ(post("/v3beta/lease/grant", R"({"ID":5,"TTL":"9"})"), R"({"ID":"5","TTL":"9"})");
  EXPECT_EQ(post("/v3/kv/lease/leases", ""), R"({"leases":[{"ID":"5"}]})");
}

TEST_F(Gateway, requests_may_be_spelt_in_any_way_that_clients_use) {
  wire.put("\xfb\xff", "v");
  for (const std::string body :
       {R"({"key":"+/8=","count_only":true})", R"({"key":"-_8","countOnly":true,"limit":null})",
        "\xef\xbb\xbf {\"key\":\"+/8\",\r\n\"count_only\":true,\"new\":[{}]}\r\n",
        R"({"key":"AA==","rangeEnd":"AA==","count_only":true,"sort_order":2,"revision":"2"})"}) {
    EXPECT_EQ(post("/v3/kv/range", body), R"({"count":"1"})") << body;
  }
}

TEST_F(Gateway, bad_input_is_refused_with_its_cause) {
  std::string deep;
  for (int i = 0; i < 20'000; ++i) deep += R"({"success":[{"request_txn":)";
  deep += "{}";
  for (int i = 0; i < 20'000; ++i) deep += "}]}";
  for (const auto& [body, cause] : std::vector<std::pair<std::string, std::string>>{
           {R"({"compare":[{"key":"YQ==","target":"MODD"}]})", "one of VERSION, CREATE, MOD"},
           {R"({"compare":[{"key":"not base64!"}]})", "base64"},
           {R"({"compare":[{"key":"YQ==","version":9223372036854775808}]})", "integer"},
           {R"({"compare":[{"key":"YQ==","version":1.5}]})", "integer"},
           {R"({"compare":{}})", "a list"},
           {"{\"compare\":\"\xff", "not JSON"},
           {"[]", "object"},
           {"{}{}", "several"},
           {deep, "too deeply"}}) {
    const net::Response reply = wire.post("/v3/kv/txn", body);
    EXPECT_EQ(reply.status, 400);
    EXPECT_THAT(json::parse(reply.body).value("message", ""), HasSubstr(cause));
  }
  EXPECT_EQ(wire.post("/v3/kv/nothing", "{}").status, 404);
  EXPECT_EQ(wire.page("/v3/kv/range").status, 501);
}

TEST_F(Gateway, logging_in_while_authentication_is_off_fails_as_patroni_expects) {
  const net::Response reply = wire.post("/v3/auth/authenticate", R"({"name":"a","password":"b"})");
  const std::string text = "etcdserver: authentication is not enabled";
  EXPECT_EQ(reply.status, 400);
  EXPECT_EQ(json::parse(reply.body), (json{{"code", 9}, {"error", text}, {"message", text}}));
}

TEST_F(Gateway, a_stream_takes_several_requests_and_ends_with_an_error_when_the_server_stops) {
  const auto http = must(net::HttpClient::create(must(net::Endpoint::parse(server.url()))));
  const auto stream =
      must(http->open({"POST",
                       "/v3/watch",
                       {},
                       R"({"create_request":{"key":"YQ=="}} {"create_request":{"key":"Yg=="}})"}));
  EXPECT_EQ(stream->head().headers.get("transfer-encoding"), "chunked");
  const auto next = [&] {
    return json::parse(must(stream->read_line(std::chrono::minutes(1))).value());
  };
  EXPECT_EQ(next()["result"]["created"], true);
  EXPECT_EQ(next()["result"]["watch_id"], "1");
  wire.put("b", "1");
  EXPECT_FALSE(next()["result"]["events"][0].contains("type"));
  server.stop();
  EXPECT_EQ(next().dump(), R"({"error":{"code":14,"grpc_code":14,"http_code":503,)"
                           R"("message":"etcdserver: server stopped"}})");
}

TEST_F(Gateway, a_web_page_reaches_it_only_if_it_is_listed) {
  const std::string put = R"({"key":"YQ=="})";
  EXPECT_EQ(wire.post("/v3/kv/put", put, {{"origin", "https://other.example"}}).status, 403);
  EXPECT_EQ(wire.post("/v3/kv/put", put, {{"host", "rebound.example:2379"}}).status, 421);
  EXPECT_EQ(wire.get("a"), std::nullopt);
  const net::Response allowed = wire.post("/v3/kv/put", put, {{"origin", "https://ui.example"}});
  EXPECT_EQ(allowed.status, 200);
  EXPECT_EQ(allowed.headers.get("access-control-allow-origin"), "https://ui.example");
}

TEST_F(Gateway, a_body_is_not_read_past_its_last_allowed_message) {
  EXPECT_THAT(post("/v3/kv/range", "{}{}unread"), HasSubstr("one JSON object"));
  std::string many;
  for (int i = 0; i <= 10'000; ++i) many += "{}";
  EXPECT_THAT(post("/v3/watch", many + "unread"), HasSubstr("more than 10000"));
}

}  // namespace
}  // namespace keelson::test
