// tests/support/etcd/wire.h: a client of etcd's protocol, over gRPC or the gateway.
//
// Requests are messages, or protobuf's text format: `wire.ok(rpc::put, "key: 'a' value: '1'")`.
#pragma once
#include "api/net/grpc_client.h"
#include "api/net/http_client.h"
#include "tests/support/check.h"
#include "tests/support/etcd/rpc.h"

namespace keelson::test {

using google::protobuf::Message;

void parse_text(const std::string& text, Message& message);

// Either form of a request.
template <typename Request>
struct Given {
  Given(Request request = {}) : message(std::move(request)) {}
  Given(const std::string& text) { parse_text(text, message); }
  Given(const char* text) { parse_text(text, message); }
  Request message;
};

template <typename Request>
using AsRequest = std::type_identity_t<Given<Request>>;

// A reply, or the error as "CODE MESSAGE".
template <typename Reply>
using Answer = tl::expected<Reply, std::string>;

enum class Via { grpc, gateway };

// The untyped half of a Stream. Every wait has a deadline, and throws when it passes.
class RawStream {
 public:
  RawStream(std::unique_ptr<net::GrpcClientStream> grpc, std::unique_ptr<net::ReplyStream> lines)
      : grpc_(std::move(grpc)), lines_(std::move(lines)) {}
  // Only over gRPC.
  void send(const Message& request) { grpc_->send(request.SerializeAsString()); }
  void close_send() { grpc_->close_send(); }
  // The error is "0 " at a good end.
  Answer<void> read(Message& reply);

 private:
  std::unique_ptr<net::GrpcClientStream> grpc_;
  std::unique_ptr<net::ReplyStream> lines_;
};

template <typename Request, typename Reply>
struct Stream {
  void send(const Given<Request>& request) { raw.send(request.message); }
  Answer<Reply> read() {
    Reply reply;
    return raw.read(reply).map([&] { return std::move(reply); });
  }
  Reply next() {
    Answer<Reply> reply = read();
    if (!reply) throw std::runtime_error("the stream ended: " + reply.error());
    return std::move(*reply);
  }
  // Empty if a reply comes first.
  std::string first_error() {
    const Answer<Reply> reply = read();
    return reply ? "" : reply.error();
  }
  // Reads to the end, and returns how it ended.
  std::string ending() {
    while (true) {
      if (Answer<Reply> reply = read(); !reply) return reply.error();
    }
  }

  RawStream raw;
};

using WatchStream = Stream<pb::WatchRequest, pb::WatchResponse>;

// Callable from any thread, but for setting `token`. Must outlive its streams.
class Wire {
 public:
  explicit Wire(const std::string& url, Via via = Via::grpc, const net::TlsClientOptions& tls = {});

  template <typename Request, typename Reply>
  Answer<Reply> call(Rpc<Request, Reply> rpc, const AsRequest<Request>& request = {}) {
    Reply reply;
    return exchange(rpc.path, rpc.route, request.message, reply).map([&] {
      return std::move(reply);
    });
  }

  // Throws on an error.
  template <typename Request, typename Reply>
  Reply ok(Rpc<Request, Reply> rpc, const AsRequest<Request>& request = {}) {
    Answer<Reply> reply = call(rpc, request);
    if (!reply) throw std::runtime_error(fmt::format("{}: {}", rpc.path, reply.error()));
    return std::move(*reply);
  }

  // Empty on success.
  template <typename Request, typename Reply>
  std::string error(Rpc<Request, Reply> rpc, const AsRequest<Request>& request = {}) {
    const Answer<Reply> reply = call(rpc, request);
    return reply ? "" : reply.error();
  }

  template <typename Request, typename Reply>
  Stream<Request, Reply> open(Rpc<Request, Reply> rpc, const AsRequest<Request>& first) {
    return {open_raw(rpc.path, rpc.route, first.message)};
  }

  // Returns the revision.
  int64_t put(const std::string& key, const std::string& value, int64_t lease = 0);
  // Empty if the key is missing.
  std::optional<std::string> get(const std::string& key);
  // Opens a stream with one watcher, given as the fields of a create request, and reads `created`.
  WatchStream watch(const std::string& fields);
  void log_in(const std::string& name, const std::string& password);

  net::Response post(const std::string& path, std::string body, net::Headers headers = {});
  net::Response page(const std::string& target);
  net::GrpcChannel& channel() { return *channel_; }

  std::string token;

 private:
  [[nodiscard]] net::Headers credentials() const;
  Answer<void> exchange(const char* path, const char* route, const Message& request,
                        Message& reply);
  RawStream open_raw(const char* path, const char* route, const Message& first);

  const Via via_;
  net::Loop loop_;
  std::unique_ptr<net::GrpcChannel> channel_;
  std::unique_ptr<net::HttpClient> http_;
};

// Reads replies until they have held `count` events, each as "PUT key=value" or "DELETE key".
[[nodiscard]] std::vector<std::string> next_events(WatchStream& stream, size_t count);

}  // namespace keelson::test
