// api/net/server_protocol.h (internal): the server's side of HTTP/1.1 and HTTP/2, with no socket.
// Bytes go in, exchanges go to the handler, and bytes come out.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "api/net/connection.h"
#include "api/net/exchange.h"
#include "api/net/server.h"

namespace keelson::net {

// What it refers to must outlive the protocol's `close`.
struct ProtocolContext {
  std::shared_ptr<Reactor> reactor;
  Transport& transport;
  const ServerLimits& limits;
  const Handler& handler;
  std::shared_ptr<const Peer> peer;
};

// For the loop only. The first five calls are those of Connection.
class ServerProtocol {
 public:
  virtual ~ServerProtocol() = default;
  virtual void on_input(std::string_view bytes) = 0;
  [[nodiscard]] virtual bool wants_input() const = 0;
  [[nodiscard]] virtual bool owes_answer() const { return false; }
  virtual void advance() = 0;
  virtual void produce(std::string& out) = 0;

  // Since when it has had no request under way, if it has none.
  [[nodiscard]] virtual std::optional<Clock::time_point> idle_since() const = 0;
  // Takes no more requests, ends streamed replies, and finishes once the others are answered.
  virtual void stop() = 0;
  // Closes every exchange. Must be the last call.
  virtual void close() = 0;
};

[[nodiscard]] std::unique_ptr<ServerProtocol> make_http1_server(ProtocolContext context);
[[nodiscard]] std::unique_ptr<ServerProtocol> make_http2_server(ProtocolContext context);

[[nodiscard]] inline Response head_too_large(const ServerLimits& limits) {
  return text_response(431, fmt::format("the request's target and headers exceed {} bytes\n",
                                        limits.max_header_bytes));
}

}  // namespace keelson::net
