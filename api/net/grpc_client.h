// api/net/grpc_client.h: gRPC calls over one HTTP/2 connection. Messages are bytes.
#pragma once

#include <absl/functional/any_invocable.h>

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "api/net/endpoint.h"
#include "api/net/grpc_status.h"
#include "api/net/loop.h"
#include "api/net/message.h"
#include "api/net/tls.h"
#include "store/result.h"

namespace keelson::net {

struct GrpcChannelOptions {
  TlsClientOptions tls;  // Used if the endpoint asks for TLS.
  Duration connect_timeout = std::chrono::seconds(10);
  // With calls open and nothing heard for this long, the server is pinged; after as long again, the
  // connection is given up. Keep it above 5 s for etcd, which drops clients that ping more often.
  Duration keepalive = std::chrono::seconds(15);
  std::size_t max_message_bytes = (std::size_t{1} << 31U) - 1;
};

struct GrpcCallOptions {
  Headers metadata;
  std::optional<Duration> timeout;
};

struct GrpcReply {
  GrpcStatus status;
  std::string message;
  // The server certainly did not act on the request, so even a write may be sent again.
  bool unsent = false;
};

// A streaming call. Callable from any thread. Destroying it cancels the call.
class GrpcClientStream {
 public:
  virtual ~GrpcClientStream() = default;

  // Queues a message, without waiting.
  virtual void send(std::string_view message) = 0;
  virtual void close_send() = 0;
  // Takes the next message, waiting up to `timeout` for it (on the loop, pass zero). Nothing means
  // that time ran out or the call has ended. The server is held back while messages lie unread.
  [[nodiscard]] virtual std::optional<std::string> read(Duration timeout) = 0;
  // Set once the call has ended and every message has been read.
  [[nodiscard]] virtual std::optional<GrpcStatus> status() const = 0;
  virtual void cancel() = 0;
};

// Callable from any thread. It connects when first needed, and again after losing its connection.
// It never repeats a call. Destroying it ends open calls with `cancelled`; streams may outlive it.
class GrpcChannel {
 public:
  using Done = absl::AnyInvocable<void(GrpcReply)>;

  [[nodiscard]] static Result<std::unique_ptr<GrpcChannel>> create(
      Loop& loop, const Endpoint& endpoint, const GrpcChannelOptions& options = {});
  virtual ~GrpcChannel() = default;

  // Calls `done` exactly once, on the loop, and never inline; it must not throw.
  // `path` is /SERVICE/METHOD.
  virtual void start(std::string_view path, std::string_view request,
                     const GrpcCallOptions& options, Done done) = 0;
  // Waits for the reply, so never call it on the loop.
  [[nodiscard]] GrpcReply call(std::string_view path, std::string_view request,
                               const GrpcCallOptions& options = {});
  // `on_ready`, if given, is called on the loop when messages have arrived or the call has ended.
  // It may still run after the stream is destroyed from another thread, so it must own what it
  // uses.
  [[nodiscard]] virtual std::unique_ptr<GrpcClientStream> open(
      std::string_view path, const GrpcCallOptions& options = {},
      std::function<void()> on_ready = {}) = 0;
};

}  // namespace keelson::net
