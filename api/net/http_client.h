// api/net/http_client.h: blocking HTTP/1.1 requests to one server, over TCP, TLS or a Unix socket.
#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "api/net/endpoint.h"
#include "api/net/loop.h"
#include "api/net/message.h"
#include "api/net/tls.h"
#include "api/net/websocket.h"
#include "store/result.h"

namespace keelson::net {

struct HttpClientOptions {
  TlsClientOptions tls;  // Used if the endpoint asks for TLS.
  Headers headers;       // Sent with every request that does not set them itself.
  Duration connect_timeout = std::chrono::seconds(10);
  // For a body that is read whole, and for one line of a streamed body.
  std::size_t max_body_bytes = std::size_t{2} * 1024 * 1024 * 1024;
};

struct ClientRequest {
  std::string method = "GET";
  std::string target = "/";  // Already encoded: see percent_encode.
  Headers headers;
  std::string body;
  // For the whole of `send`; for `open` and `open_websocket`, until the head has arrived.
  Duration timeout = std::chrono::seconds(60);
  // Ends the request, and any stream made from it, at once.
  std::stop_token stop;
};

// A reply that is read as it arrives. One thread reads; any thread may cancel.
class ReplyStream {
 public:
  virtual ~ReplyStream() = default;

  // The status and headers.
  [[nodiscard]] virtual const Response& head() const = 0;
  // Waits for some of the body. Nothing means its proper end; a body cut short is an error. After
  // a timeout, which is an error too, reading may go on.
  [[nodiscard]] virtual Result<std::optional<std::string>> read(
      Duration timeout = Duration::max()) = 0;
  // The same for one line, without its '\n'.
  [[nodiscard]] virtual Result<std::optional<std::string>> read_line(
      Duration timeout = Duration::max()) = 0;
  // The rest of the body.
  [[nodiscard]] virtual Result<std::string> read_all(Duration timeout = Duration::max()) = 0;
  virtual void cancel() = 0;
};

// Callable from any thread. Connections are kept for reuse, and concurrent requests each get their
// own. Any HTTP status is a success here. Only a GET or HEAD is ever sent a second time. Streams
// and WebSockets may outlive the client.
class HttpClient {
 public:
  [[nodiscard]] static Result<std::unique_ptr<HttpClient>> create(
      const Endpoint& endpoint, const HttpClientOptions& options = {});
  virtual ~HttpClient() = default;

  [[nodiscard]] virtual Result<Response> send(const ClientRequest& request) = 0;
  [[nodiscard]] virtual Result<std::unique_ptr<ReplyStream>> open(const ClientRequest& request) = 0;

  struct Upgrade {
    Response response;                  // If the server refused, its whole reply.
    std::shared_ptr<WebSocket> socket;  // Null if the server refused.
  };
  [[nodiscard]] virtual Result<Upgrade> open_websocket(const ClientRequest& request,
                                                       std::string_view subprotocol = {}) = 0;
};

}  // namespace keelson::net
