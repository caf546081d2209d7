// api/etcd/service.h: etcd's v3 protocol on a store, over gRPC and the JSON gateway.
//
//   auto service = etcd::make_service(store, hub, policy);
//   server.listen(endpoint, [&](const net::ExchangePtr& exchange) {
//     if (!service->serve_api(exchange) && !service->serve_probe(exchange)) not_found(exchange);
//   });
#pragma once
#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "api/auth/policy.h"
#include "api/net/server.h"
#include "watch/hub.h"

namespace keelson::auth {
class Auth;
}

namespace keelson::etcd {

// The version of etcd whose behaviour is served. Kubernetes decides by it what it may rely on.
constexpr std::string_view protocol_version = "3.5.30";

struct ServiceOptions {
  // The one member, as the Cluster service lists it.
  std::string name = "default";
  std::vector<std::string> client_urls;
  std::vector<std::string> peer_urls;

  size_t max_request_bytes = size_t{1536} << 10;
  int max_txn_ops = 128;
  size_t max_watchers_per_stream = 131072;
  std::chrono::nanoseconds progress_interval = std::chrono::minutes(10);
  // A snapshot whose reader takes nothing for this long is broken off.
  std::chrono::nanoseconds snapshot_stall = std::chrono::minutes(2);

  bool gateway = true;
  // The web pages that may call the gateway, as in "https://ui.example"; "*" is all.
  std::vector<std::string> allowed_origins;
  // The names by which the gateway may be reached without TLS; "*" is all.
  std::vector<std::string> allowed_hosts = {"*"};

  bool time_calls = false;  // Adds a latency histogram for each method to /metrics.
  // These three are called off the loop, and may be empty.
  std::function<net::ServerStats()> server_stats;
  std::function<std::string()> more_metrics;  // In Prometheus's text format.
  // An error is shown by /health and Status, and fails neither: the store is still serving.
  std::function<Result<>()> archive_health;
};

// Its handlers run on the server's loop. Stop the server before destroying it.
class Service {
 public:
  virtual ~Service() = default;
  // Each returns false, with the exchange untouched, if the request is not for it.
  // gRPC, and the gateway under /v3/ and /v3beta/.
  virtual bool serve_api(const net::ExchangePtr& exchange) = 0;
  // /health, /livez, /readyz, /metrics and /version. The policy is not asked about these.
  virtual bool serve_probe(const net::ExchangePtr& exchange) = 0;
};

// The store, the hub and the policy must outlive the service. The Auth calls are refused.
[[nodiscard]] std::unique_ptr<Service> make_service(Store& store, WatchHub& hub,
                                                    const auth::Policy& policy,
                                                    ServiceOptions options = {});
// The same with etcd's own users and roles, and the Auth calls that manage them.
[[nodiscard]] std::unique_ptr<Service> make_service(Store& store, WatchHub& hub, auth::Auth& auth,
                                                    ServiceOptions options = {});

}  // namespace keelson::etcd
