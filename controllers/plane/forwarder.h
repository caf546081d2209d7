// controllers/plane/forwarder.h: passes a request on to the leader, and its reply back.
#pragma once
#include <memory>
#include <mutex>
#include <stop_token>

#include "api/net/exchange.h"
#include "api/net/http_client.h"
#include "api/net/worker_pool.h"
#include "controllers/leader/leadership.h"

namespace keelson::plane {

// Callable from any thread. It checks no credentials: the leader sees the caller's own, or for the
// owner on the Unix socket, those in `peer_options`. A request is sent once, and never passed on
// twice. Stop the server before destroying it.
class Forwarder {
 public:
  static constexpr size_t max_body_bytes = size_t{64} << 20;
  static constexpr size_t max_open = 4096;  // Each has a thread until its reply ends.

  Forwarder(const leader::Leadership& leadership, net::HttpClientOptions peer_options)
      : leadership_(leadership), peer_options_(std::move(peer_options)) {}
  ~Forwarder();
  Forwarder(const Forwarder&) = delete;
  Forwarder& operator=(const Forwarder&) = delete;

  void forward(const net::ExchangePtr& exchange);
  // Breaks off what waits for an instance that no longer leads, since it may be frozen.
  void follow_leader();

 private:
  struct Link {
    leader::Instance leader;
    std::unique_ptr<net::HttpClient> http;
    std::stop_source deposed = {};
  };

  [[nodiscard]] Result<std::shared_ptr<Link>> link();
  [[nodiscard]] Result<> relay(const net::ExchangePtr& exchange, std::string body);

  const leader::Leadership& leadership_;
  const net::HttpClientOptions peer_options_;
  std::mutex mutex_;
  std::shared_ptr<Link> link_;
  net::WorkerPool workers_{max_open, max_open};
};

}  // namespace keelson::plane
