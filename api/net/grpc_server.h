// api/net/grpc_server.h: gRPC methods on top of exchanges. Messages are bytes; no protobuf here.
//
//   GrpcRouter router;
//   router.add_unary("/etcdserverpb.KV/Put", [&](const GrpcCall& call, std::string_view request) {
//     ... later, on any thread: call.reply_proto(response);
//   });
//   server.listen(endpoint, [&](const ExchangePtr& exchange) {
//     if (is_grpc(exchange->request())) router.handle(exchange); else serve_http(exchange);
//   });
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "api/net/exchange.h"
#include "api/net/grpc_framing.h"
#include "api/net/grpc_status.h"

namespace keelson::net {

// The way to answer a unary call. A cheap handle, callable from any thread; the first answer
// counts. Metadata is `exchange()->request().headers`.
class GrpcCall {
 public:
  explicit GrpcCall(ExchangePtr exchange) : exchange_(std::move(exchange)) {}

  void reply(std::string_view message) const;
  // Takes one message that a GrpcWriter has framed.
  void reply_framed(std::string framed) const;
  template <typename Message>
  void reply_proto(const Message& message) const {
    std::string framed;
    GrpcWriter(framed).write_proto(message);
    reply_framed(std::move(framed));
  }
  void fail(const GrpcStatus& status) const;

  [[nodiscard]] const ExchangePtr& exchange() const { return exchange_; }

 private:
  ExchangePtr exchange_;
};

// What a stream says after being asked for messages: `more` or `idle`, or the status to end with.
using GrpcPull = std::variant<Pull, GrpcStatus>;

// One streaming call, in either or both directions. Called on the loop only, and destroyed there
// when the call is over, unless shared. It may hold its exchange: `wake` has it pulled again, and
// `on_close` tells of the end. It is also pulled at the start, and after each message and the
// half-close. A client that sends without reading its answers is made to wait.
class GrpcStream {
 public:
  virtual ~GrpcStream() = default;
  virtual void on_message(std::string_view message) = 0;
  virtual void on_half_close() {}
  // Writes the messages that are ready, up to about `pull_bytes`.
  virtual GrpcPull pull(GrpcWriter& out) = 0;
};

struct GrpcOptions {
  // A larger request ends its call with `resource_exhausted`.
  std::size_t max_message_bytes = std::size_t{4} * 1024 * 1024;
  // How open streams end when the server stops.
  GrpcStatus stopping = {GrpcCode::unavailable, "the server is stopping"};
};

[[nodiscard]] bool is_grpc(const Request& request);

// Add every method before serving. It must outlive the server's `stop`. A call that passes its
// grpc-timeout ends with `deadline_exceeded`, and an unknown method with `unimplemented`.
class GrpcRouter {
 public:
  // Called on the loop. `request` lasts until the method returns.
  using UnaryMethod = std::function<void(const GrpcCall& call, std::string_view request)>;
  // Called on the loop. To refuse, `call.fail` and return null.
  using StreamMethod = std::function<std::shared_ptr<GrpcStream>(const GrpcCall& call)>;

  explicit GrpcRouter(GrpcOptions options = {}) : options_(std::move(options)) {}

  void add_unary(std::string path, UnaryMethod method);
  void add_stream(std::string path, StreamMethod method);
  void handle(const ExchangePtr& exchange) const;

 private:
  GrpcOptions options_;
  absl::flat_hash_map<std::string, std::variant<UnaryMethod, StreamMethod>> methods_;
};

}  // namespace keelson::net
