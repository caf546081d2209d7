// api/net/client_websocket.h (internal): the client's end of a WebSocket whose handshake is done.
#pragma once

#include <memory>
#include <stop_token>
#include <string_view>

#include "api/net/blocking_socket.h"
#include "api/net/websocket.h"

namespace keelson::net {

// `received` is what followed the server's handshake. A request on `stop` closes the socket.
[[nodiscard]] std::shared_ptr<WebSocket> make_client_websocket(
    std::unique_ptr<BlockingSocket> socket, std::string_view received, const std::stop_token& stop);

}  // namespace keelson::net
