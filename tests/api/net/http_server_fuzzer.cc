// Any bytes from a client, as HTTP/1.1, a WebSocket or HTTP/2, must leave the server sound and must
// leak no exchange. The first byte picks how the conversation opens, and the second how it is
// split.
#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "api/net/grpc_server.h"
#include "api/net/server_protocol.h"
#include "api/net/websocket.h"

namespace keelson::net {
namespace {

using namespace std::string_view_literals;

// A preface, settings, and the head of a POST on stream 1, as far as the last letter of its path.
constexpr std::string_view http2_opening =
    "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"
    "\0\0\x1b\1\4\0\0\0\1\x83\x86\x41\1a\x5f\x10"
    "application/grpc\x44\2/"sv;
constexpr std::array<std::string_view, 4> openings{
    http2_opening, "", "POST / HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n",
    "GET / HTTP/1.1\r\nupgrade: websocket\r\nsec-websocket-version: 13\r\nsec-websocket-key: "
    "k\r\n\r\n"};

struct NoTransport final : Transport {
  void flush_soon() override {}
  void finish() override {}
  void set_deadline(Duration /*delay*/) override {}
  void clear_deadline() override {}
};

struct Parrot final : GrpcStream {
  void on_message(std::string_view message) override { last = message; }
  GrpcPull pull(GrpcWriter& out) override {
    out.write(last);
    if (last.empty()) return Pull::idle;
    return GrpcStatus{};
  }
  std::string last;
};

void converse(Loop& loop, std::string_view opening, std::string_view input,
              std::size_t piece_bytes) {
  GrpcRouter router({.max_message_bytes = 100});
  router.add_unary("/u",
                   [](const GrpcCall& call, std::string_view request) { call.reply(request); });
  router.add_stream("/s", [](const GrpcCall& /*call*/) { return std::make_shared<Parrot>(); });
  std::vector<std::weak_ptr<Exchange>> exchanges;
  std::vector<std::shared_ptr<WebSocket>> sockets;
  const Handler handler = [&](const ExchangePtr& exchange) {
    exchanges.push_back(exchange);
    if (is_grpc(exchange->request())) return router.handle(exchange);
    if (wants_websocket(exchange->request())) return sockets.push_back(accept_websocket(exchange));
    read_body(exchange, 100, [exchange](const Result<std::string>& body) {
      exchange->respond({.body = body.value_or("") + exchange->request().query("q").value_or("")});
    });
  };
  NoTransport transport;
  const ServerLimits limits{.max_streams = 4, .max_header_bytes = 400, .max_buffered_bytes = 900};
  const ProtocolContext context{loop.reactor(), transport, limits, handler,
                                std::make_shared<Peer>()};
  const auto protocol = (opening == http2_opening ? make_http2_server : make_http1_server)(context);
  const auto feed = [&](std::string_view bytes) {
    std::string out;
    protocol->on_input(bytes);
    protocol->advance();
    protocol->produce(out);
  };
  loop.run_and_wait([&] {
    feed(opening);
    for (std::size_t at = 0; at < input.size(); at += piece_bytes)
      feed(input.substr(at, piece_bytes));
  });
  loop.run_and_wait([&] {
    protocol->stop();
    feed({});
    protocol->close();
    sockets.clear();
  });
  loop.run_and_wait([] {});
  invariant(std::ranges::all_of(exchanges, [](const auto& exchange) { return exchange.expired(); }),
            "every exchange is freed");
}

}  // namespace
}  // namespace keelson::net

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using keelson::net::openings;
  if (size < 2) return 0;
  keelson::net::Loop loop;  // A static one would outlive OpenSSL, and leak its thread's state.
  const std::string_view input(reinterpret_cast<const char*>(data) + 2, size - 2);
  keelson::net::converse(loop, openings[data[0] % openings.size()], input,
                         std::size_t{data[1]} + 1);
  return 0;
}
