// api/etcd/gateway.h: the same methods as JSON over HTTP, under /v3/ and /v3beta/.
#pragma once
#include <absl/container/flat_hash_map.h>

#include "api/etcd/method.h"

namespace keelson::etcd {

[[nodiscard]] net::Response gateway_reply(const net::Request& request, const Message& reply);
[[nodiscard]] net::Response gateway_error(const net::Request& request,
                                          const net::GrpcStatus& status);

// Runs on the loop.
class Gateway {
 public:
  Gateway(Core& core, const Methods& methods);

  // False if the path is not the gateway's.
  bool serve(const net::ExchangePtr& exchange) const;

 private:
  [[nodiscard]] std::optional<net::Response> refusal(const net::Request& request) const;
  void run(const Method& method, const net::ExchangePtr& exchange, const std::string& body) const;

  Core& core_;
  absl::flat_hash_map<std::string, const Method*> routes_;
};

// How open streams end when the server stops. Clients reconnect after this code and no other.
[[nodiscard]] inline net::GrpcStatus server_stopped() {
  return {net::GrpcCode::unavailable, "etcdserver: server stopped"};
}

// Beyond --max-request-bytes, what a message may take before the transport refuses it unread.
constexpr size_t message_allowance_bytes = size_t{512} << 10;

}  // namespace keelson::etcd
