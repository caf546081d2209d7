// tests/tools/recovery/fixture.h: a real `keelson etcd`, and the commands that its owner runs.
#pragma once
#include <absl/strings/escaping.h>

#include <nlohmann/json.hpp>

#include "api/net/http_client.h"
#include "tests/support/past/site.h"
#include "tests/support/peers.h"

namespace keelson::test {

class Commands : public testing::Test {
 protected:
  using Json = nlohmann::json;

  void start(const std::vector<std::string>& flags = {}) {
    server.emplace(std::vector<std::string>{keelson_binary(), "etcd"}, data, flags);
    http = must(net::HttpClient::create(must(net::Endpoint::parse(server->url()))));
  }

  [[nodiscard]] Command keelson(std::vector<std::string> words) const {
    words.insert(words.begin(), keelson_binary());
    words.insert(words.end(), {"--data-dir", data});
    return {words};
  }

  [[nodiscard]] Json keelson_json(std::vector<std::string> words) const {
    words.insert(words.end(), {"-o", "json"});
    return Json::parse(run_ok(keelson(std::move(words))));
  }

  // The message of a command that must fail.
  [[nodiscard]] std::string refusal(std::vector<std::string> words) const {
    const Finished finished = run(keelson(std::move(words)));
    EXPECT_NE(finished.code, 0) << finished.out;
    return finished.err;
  }

  Result<Json> call(const std::string& route, const Json& body) {
    KEELSON_LET(reply, http->send({.method = "POST", .target = route, .body = body.dump()}));
    if (reply.status != 200) return fail(Code::internal, "{}", reply.body);
    return Json::parse(reply.body);
  }

  Result<Json> try_put(const std::string& key, const std::string& value) {
    return call("/v3/kv/put",
                {{"key", absl::Base64Escape(key)}, {"value", absl::Base64Escape(value)}});
  }

  // Returns the revision.
  std::string put(const std::string& key, const std::string& value) {
    return must(try_put(key, value))["header"]["revision"];
  }

  Values served_values() {
    const auto decode = [](const std::string& text) {
      std::string bytes;
      EXPECT_TRUE(absl::Base64Unescape(text, &bytes));
      return bytes;
    };
    Values values;
    const Json reply = must(call("/v3/kv/range", {{"key", "AA=="}, {"range_end", "AA=="}}));
    for (const Json& entry : reply.value("kvs", Json::array())) {
      values[decode(entry.value("key", ""))] = decode(entry.value("value", ""));
    }
    return values;
  }

  ScratchDir scratch;
  Path data = scratch / "data";
  Path archive = scratch / "archive";
  Path backup = scratch / "backup.db";
  std::optional<EtcdServer> server;
  std::unique_ptr<net::HttpClient> http;
};

}  // namespace keelson::test
