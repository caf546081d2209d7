#include "tests/support/etcd/wire.h"

#include <google/protobuf/text_format.h>
#include <google/protobuf/util/json_util.h>

#include <nlohmann/json.hpp>

#include "api/proto/convert.h"

namespace keelson::test {
namespace {

constexpr std::chrono::seconds patience{90};

tl::unexpected<std::string> ended(int code, std::string_view message) {
  return tl::unexpected(fmt::format("{} {}", code, message));
}

tl::unexpected<std::string> ended(const net::GrpcStatus& status) {
  return ended(static_cast<int>(status.code), status.message);
}

tl::unexpected<std::string> ended_by(const nlohmann::json& error) {
  return ended(error.at("code").get<int>(), error.at("message").get<std::string>());
}

// Protobuf's own converter stands in for other clients, and judges the gateway's.
std::string as_json(const Message& message) {
  std::string text;
  if (!google::protobuf::util::MessageToJsonString(message, &text).ok()) {
    throw std::runtime_error("cannot write JSON for " + message.ShortDebugString());
  }
  return text;
}

Answer<void> read_json(const std::string& text, Message& message) {
  if (google::protobuf::util::JsonStringToMessage(text, &message).ok()) return {};
  throw std::runtime_error("not a " + message.GetTypeName() + ": " + text);
}

Answer<void> read_bytes(const std::string& bytes, Message& message) {
  if (proto::parse(bytes, message)) return {};
  throw std::runtime_error("not a " + message.GetTypeName());
}

}  // namespace

void parse_text(const std::string& text, Message& message) {
  if (!google::protobuf::TextFormat::ParseFromString(text, &message)) {
    throw std::runtime_error("not a " + message.GetTypeName() + ": " + text);
  }
}

Answer<void> RawStream::read(Message& reply) {
  if (grpc_) {
    if (const std::optional<std::string> bytes = grpc_->read(patience)) {
      return read_bytes(*bytes, reply);
    }
    if (const std::optional<net::GrpcStatus> status = grpc_->status()) return ended(*status);
    throw std::runtime_error("the stream stayed silent");
  }
  const std::optional<std::string> line = must(lines_->read_line(patience));
  if (!line) return ended(0, "");
  const auto object = nlohmann::json::parse(*line);
  if (object.contains("error")) return ended_by(object["error"]);
  return read_json(object.at("result").dump(), reply);
}

Wire::Wire(const std::string& url, Via via, const net::TlsClientOptions& tls) : via_(via) {
  const net::Endpoint endpoint = must(net::Endpoint::parse(url));
  channel_ = must(net::GrpcChannel::create(loop_, endpoint, {.tls = tls}));
  http_ = must(net::HttpClient::create(endpoint, {.tls = tls}));
}

net::Headers Wire::credentials() const {
  net::Headers headers;
  if (!token.empty()) headers.add(via_ == Via::grpc ? "token" : "authorization", token);
  return headers;
}

Answer<void> Wire::exchange(const char* path, const char* route, const Message& request,
                            Message& reply) {
  if (via_ == Via::grpc) {
    const net::GrpcReply answer =
        channel_->call(path, request.SerializeAsString(), {credentials(), patience});
    return answer.status.ok() ? read_bytes(answer.message, reply) : ended(answer.status);
  }
  const net::Response answer = post(std::string("/v3/") + route, as_json(request), credentials());
  return answer.status == 200 ? read_json(answer.body, reply)
                              : ended_by(nlohmann::json::parse(answer.body));
}

RawStream Wire::open_raw(const char* path, const char* route, const Message& first) {
  if (via_ == Via::gateway) {
    return {
        nullptr,
        must(http_->open({"POST", std::string("/v3/") + route, credentials(), as_json(first)}))};
  }
  RawStream stream(channel_->open(path, {credentials()}), nullptr);
  stream.send(first);
  return stream;
}

int64_t Wire::put(const std::string& key, const std::string& value, int64_t lease) {
  pb::PutRequest request;
  request.set_key(key);
  request.set_value(value);
  request.set_lease(lease);
  return ok(rpc::put, request).header().revision();
}

std::optional<std::string> Wire::get(const std::string& key) {
  pb::RangeRequest request;
  request.set_key(key);
  const pb::RangeResponse reply = ok(rpc::range, request);
  return reply.kvs().empty() ? std::nullopt : std::optional(reply.kvs(0).value());
}

WatchStream Wire::watch(const std::string& fields) {
  WatchStream stream = open(rpc::watch, "create_request {" + fields + "}");
  const pb::WatchResponse answer = stream.next();
  if (!answer.created() || answer.canceled()) throw std::runtime_error(answer.ShortDebugString());
  return stream;
}

void Wire::log_in(const std::string& name, const std::string& password) {
  pb::AuthenticateRequest request;
  request.set_name(name);
  request.set_password(password);
  token = ok(rpc::authenticate, request).token();
}

net::Response Wire::post(const std::string& path, std::string body, net::Headers headers) {
  return must(http_->send({"POST", path, std::move(headers), std::move(body), patience}));
}

net::Response Wire::page(const std::string& target) { return must(http_->send({"GET", target})); }

std::vector<std::string> next_events(WatchStream& stream, size_t count) {
  std::vector<std::string> events;
  while (events.size() < count) {
    const pb::WatchResponse reply = stream.next();
    if (reply.canceled()) throw std::runtime_error(reply.ShortDebugString());
    for (const mvccpb::Event& event : reply.events()) {
      events.push_back(event.type() == mvccpb::Event::PUT
                           ? fmt::format("PUT {}={}", event.kv().key(), event.kv().value())
                           : "DELETE " + event.kv().key());
    }
  }
  return events;
}

}  // namespace keelson::test
