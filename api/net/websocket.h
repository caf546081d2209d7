// api/net/websocket.h: the server's end of a WebSocket, made from an HTTP/1.1 request.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "api/net/exchange.h"

namespace keelson::net {

// In either direction. A larger message closes the socket.
inline constexpr std::size_t max_websocket_message_bytes = std::size_t{4} * 1024 * 1024;

// Messages are sent as binary, and received whether binary or text. Callable from any thread, but
// `send` and `receive` wait for the peer, so never call those on the loop. One thread may send
// while another receives. A client's end is made by HttpClient::open_websocket.
class WebSocket {
 public:
  virtual ~WebSocket() = default;
  // Waits while the peer is behind. False once the socket has closed.
  [[nodiscard]] virtual bool send(std::string_view message) = 0;
  // Waits for the next message. Nothing means that the socket has closed, in good order or not.
  [[nodiscard]] virtual std::optional<std::string> receive() = 0;
  // Closes after what was sent, and releases waiting calls. Dropping the socket does the same.
  virtual void close() = 0;
};

[[nodiscard]] bool wants_websocket(const Request& request);

// Completes the handshake, naming `subprotocol` unless it is empty. A request that is not a valid
// handshake is answered with 400, and gives null.
[[nodiscard]] std::shared_ptr<WebSocket> accept_websocket(const ExchangePtr& exchange,
                                                          std::string_view subprotocol = {});

}  // namespace keelson::net
