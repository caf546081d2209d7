// api/net/server.h: serves HTTP/1.1, HTTP/2 and WebSocket on each of several sockets.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "api/net/endpoint.h"
#include "api/net/exchange.h"
#include "api/net/loop.h"
#include "api/net/tls.h"
#include "store/result.h"

namespace keelson::net {

struct ServerLimits {
  // For each listener, so that a crowd on TCP cannot lock the owner out of a Unix socket. At the
  // limit, the connection that has been idle longest makes room; if none is, the new one is closed.
  std::size_t max_connections = 16384;
  // Open at once on one HTTP/2 connection. Clients queue the rest.
  std::uint32_t max_streams = 16384;
  // A request's target and headers together. More gets 431.
  std::uint32_t max_header_bytes = 64 * 1024;
  // Replies not yet taken, and requests not yet complete, on one connection. With an eighth of this
  // in unread replies its new requests wait; past the whole, its streams are reset.
  std::size_t max_buffered_bytes = std::size_t{512} * 1024 * 1024;
  // From connecting until the first request's head or HTTP/2's preface; also for each later head.
  Duration handshake_timeout = std::chrono::seconds(20);
  // For an HTTP/1.1 connection between requests. HTTP/2 connections may idle for ever.
  Duration idle_timeout = std::chrono::minutes(5);
};

struct ServerStats {
  std::size_t connections = 0;
  std::uint64_t received_bytes = 0;
  std::uint64_t sent_bytes = 0;
};

// A socket that has its address but takes no connections yet, so the port can be written down
// first.
class Listener {
 public:
  // A Unix socket gets mode 0600, admits only our own user and root, replaces a dead socket at its
  // path, and is removed again when closed.
  [[nodiscard]] static Result<Listener> bind(const Endpoint& endpoint);

  Listener(Listener&&) noexcept;
  Listener& operator=(Listener&&) noexcept;
  ~Listener();

  // With the real port in place of 0.
  [[nodiscard]] const Endpoint& endpoint() const;

 private:
  friend class Server;
  struct State;
  explicit Listener(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

// Callable from any thread but the loop's. What its handlers use must outlive `stop`.
class Server {
 public:
  explicit Server(Loop& loop, const ServerLimits& limits = {});
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  // Starts taking connections. `tls` must be given exactly when the endpoint asks for TLS.
  [[nodiscard]] Result<void> serve(Listener listener, Handler handler,
                                   const std::optional<TlsServerOptions>& tls = {});
  // Binds and serves in one step, and returns the endpoint with its real port.
  [[nodiscard]] Result<Endpoint> listen(const Endpoint& endpoint, Handler handler,
                                        const std::optional<TlsServerOptions>& tls = {});

  // Stops listening, ends streamed replies, gives other requests up to `grace` to be answered, and
  // closes every connection. When it returns, every close notice has run, and no handler, source
  // or sink will be called again.
  void stop(Duration grace = std::chrono::seconds(1));

  [[nodiscard]] ServerStats stats() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace keelson::net
