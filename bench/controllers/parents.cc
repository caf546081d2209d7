#include "bench/controllers/parents.h"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <future>
#include <nlohmann/json.hpp>

#include "api/net/http_client.h"
#include "tests/support/check.h"

namespace keelson::bench {
namespace {

using test::must;

constexpr std::string_view name_prefix = R"("name":"parent-)";

std::string parent_body(const std::string& api_version, int64_t number) {
  return fmt::format(
      R"({{"apiVersion":"{0}","kind":"ReplicaSet","metadata":{{"name":"parent-{1}"}},)"
      R"("spec":{{"replicas":1,"selector":{{"matchLabels":{{"app":"p{1}"}}}},)"
      R"("template":{{"metadata":{{"labels":{{"app":"p{1}"}}}},)"
      R"("spec":{{"containers":[{{"name":"main","image":"example/app:1"}}]}}}}}}}})",
      api_version, number);
}

// The number of the parent that an event shows with one replica. It parses no JSON, since it shares
// the cores with the server.
std::optional<size_t> finished_parent(std::string_view event) {
  const size_t status = event.rfind(R"("status":{)");
  const size_t name = event.find(name_prefix);
  if (name == std::string_view::npos)
    throw std::runtime_error("the watch said: " + std::string(event));
  if (status == std::string_view::npos) return std::nullopt;
  const std::string_view members = event.substr(status, event.find('}', status) - status);
  if (members.find(R"("replicas":1)") == std::string_view::npos) return std::nullopt;
  size_t number = 0;
  std::from_chars(event.data() + name + name_prefix.size(), event.data() + event.size(), number);
  return number;
}

std::vector<net::Clock::time_point> await_statuses(net::HttpClient& http,
                                                   const std::string& collection, int parents) {
  const auto open = [&] {
    return must(http.open({.target = collection + "?watch=true&resourceVersion=0"}));
  };
  std::vector<net::Clock::time_point> finished(parents);
  auto watch = open();
  int reopened = 0;
  while (parents > 0) {
    const std::optional<std::string> line = must(watch->read_line(std::chrono::minutes(2)));
    // kube-apiserver closes a watch that falls behind. A new one starts with every object.
    if (!line) {
      if (++reopened > 10) throw std::runtime_error("the watch of parents keeps ending");
      fmt::print(stderr, "the watch of {} ended, and is opened again\n", collection);
      watch = open();
      continue;
    }
    const std::optional<size_t> number = finished_parent(*line);
    if (!number || finished.at(*number) != net::Clock::time_point()) continue;
    finished[*number] = net::Clock::now();
    --parents;
  }
  return finished;
}

nlohmann::json call(net::HttpClient& http, const net::ClientRequest& request) {
  const net::Response response = must(http.send(request));
  if (response.status >= 300) throw std::runtime_error(request.target + ": " + response.body);
  return nlohmann::json::parse(response.body);
}

}  // namespace

Measured run_parents(const ParentServer& server, int parents, int in_flight) {
  const net::Headers headers{{"authorization", "Bearer " + server.token},
                             {"content-type", "application/json"}};
  const auto http =
      must(net::HttpClient::create(must(net::Endpoint::parse(server.url)), {server.tls, headers}));
  const std::string ns = fmt::format("round-{}", net::Clock::now().time_since_epoch().count());
  call(*http, {.method = "POST",
               .target = "/api/v1/namespaces",
               .body = fmt::format(
                   R"({{"apiVersion":"v1","kind":"Namespace","metadata":{{"name":"{}"}}}})", ns)});
  const std::string collection =
      fmt::format("/apis/{}/namespaces/{}/replicasets", server.parent_version, ns);
  auto statuses =
      std::async(std::launch::async, await_statuses, std::ref(*http), collection, parents);

  std::vector<net::Clock::time_point> sent(parents);
  run_load({.url = server.url,
            .tls = server.tls,
            .in_flight = static_cast<size_t>(in_flight),
            .requests = parents,
            .make =
                [&](Turn turn, LoadRequest& request) {
                  request = {"POST", collection, headers,
                             parent_body(server.parent_version, turn.index)};
                  sent.at(turn.index) = net::Clock::now();
                },
            .check = [](Turn, const LoadReply& reply) { return reply.status == 201; }});
  const std::vector<net::Clock::time_point> finished = statuses.get();

  const auto children =
      call(*http, {.target = fmt::format("{}/namespaces/{}/pods?limit=1", server.child_path, ns)});
  const auto found =
      std::ssize(children.at("items")) + children.at("metadata").value("remainingItemCount", 0);
  if (found != parents)
    throw std::runtime_error(fmt::format("{} children for {} parents", found, parents));

  std::vector<net::Duration> latencies(parents);
  std::ranges::transform(finished, sent, latencies.begin(), std::minus());
  return summarise(std::move(latencies), std::ranges::max(finished) - sent.front());
}

}  // namespace keelson::bench
