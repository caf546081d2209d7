// kube-apiserver and kube-controller-manager, with default flags, on `keelson etcd`.
#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/support/etcd/wire.h"
#include "tests/support/peers.h"

namespace keelson::test {
namespace {

using nlohmann::json;

constexpr std::chrono::minutes patience{4};
constexpr const char* config_maps = "/api/v1/namespaces/default/configmaps";

// The sum of a metric's samples whose labels hold `label`.
double total(const std::string& page, const std::string& name, const std::string& label = {}) {
  double sum = 0;
  for (const std::string& line : std::vector<std::string>(absl::StrSplit(page, '\n'))) {
    if (line.starts_with(name + "{") && line.find(label) != std::string::npos) {
      sum += std::stod(line.substr(line.rfind(' ')));
    }
  }
  return sum;
}

class Kubernetes : public testing::Test {
 protected:
  std::string call(const std::string& method, const std::string& target, const json& body = {}) {
    const net::Response reply = must(api->send({method,
                                                target,
                                                {{"content-type", "application/json"}},
                                                body.is_null() ? "" : body.dump()}));
    if (reply.status >= 300) throw std::runtime_error(target + ": " + reply.body);
    return reply.body;
  }

  json get(const std::string& target) { return json::parse(call("GET", target)); }

  void add_config_map(const std::string& name) {
    call("POST", config_maps, {{"metadata", {{"name", name}, {"labels", {{"test", "paged"}}}}}});
  }

  void expect_pods_for(const std::string& name) {
    run_ok(apiserver.kubectl({"create", "deployment", name, "--image=none", "--replicas=3"}));
    const std::string pods = "/api/v1/namespaces/default/pods?labelSelector=app%3D" + name;
    EXPECT_TRUE(eventually([&] { return get(pods)["items"].size() == 3; }, patience)) << name;
  }

  // The list must be as it was at its first page, whatever happens between pages.
  void expect_right_pages(const std::function<void()>& between_pages) {
    const std::string list = std::string(config_maps) + "?labelSelector=test%3Dpaged";
    std::vector<std::string> expected;
    const json whole = get(list);
    for (const json& item : whole["items"]) expected.push_back(item["metadata"]["name"]);
    ASSERT_GE(expected.size(), 45);

    std::vector<std::string> paged;
    std::string token;
    do {
      const json page = get(list + "&limit=20&continue=" + net::percent_encode(token));
      for (const json& item : page["items"]) paged.push_back(item["metadata"]["name"]);
      if (token.empty()) between_pages();
      token = page["metadata"].value("continue", "");
    } while (!token.empty());
    EXPECT_EQ(paged, expected);
  }

  ScratchDir dir;
  EtcdServer store{{keelson_binary(), "etcd"}, dir / "data"};
  KubeApiserver apiserver{store.url()};
  std::unique_ptr<net::HttpClient> api = must(
      net::HttpClient::create(must(net::Endpoint::parse(apiserver.url())),
                              {.tls = {read_file(apiserver.certificate())},
                               .headers = {{"authorization", "Bearer " + apiserver.token()}}}));
};

TEST_F(Kubernetes, runs_deployments_pages_lists_and_rides_out_restarts_without_a_relist) {
  apiserver.start_controller_manager();
  expect_pods_for("first");
  for (int i = 0; i < 45; ++i) add_config_map(fmt::format("map-{:02}", i));
  expect_right_pages([&] {
    add_config_map("map-zz");
    call("DELETE", std::string(config_maps) + "/map-40");
  });

  // A relist of the store fills a cache anew, and ends every watch that the cache serves.
  const auto cache_fills = [&] {
    return total(call("GET", "/metrics"), "apiserver_watch_cache_initializations_total");
  };
  const double fills = cache_fills();
  ASSERT_GT(fills, 30);
  const std::string version = get(config_maps)["metadata"]["resourceVersion"];
  const auto watch =
      must(api->open({"GET", fmt::format("{}?watch=1&resourceVersion={}", config_maps, version)}));
  for (const int signal : {SIGTERM, SIGKILL}) {
    const auto watch_streams = [&] {
      return total(Wire(store.url()).page("/metrics").body, "grpc_server_started_total",
                   "\"Watch\"");
    };
    store.stop(signal);
    store.start();
    ASSERT_TRUE(eventually([&] { return watch_streams() >= fills; }, patience)) << watch_streams();

    const std::string name = fmt::format("after-{}", signal);
    add_config_map(name);
    const json event = json::parse(must(watch->read_line(patience)).value());
    EXPECT_EQ(event["object"]["metadata"]["name"], name) << event;
  }
  // A consistent list from a quiet cache is served only if progress requests are answered.
  EXPECT_EQ(get("/api/v1/secrets")["items"].size(), 0);
  EXPECT_GT(total(call("GET", "/metrics"), "apiserver_watch_cache_consistent_read_total",
                  R"(resource="secrets",success="true")"),
            0);
  EXPECT_EQ(cache_fills(), fills);

  // The controller manager exits if it could not renew its lease in the meantime.
  if (!apiserver.controller_manager().running()) apiserver.start_controller_manager();
  expect_pods_for("second");
}

}  // namespace
}  // namespace keelson::test
