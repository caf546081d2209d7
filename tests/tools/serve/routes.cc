#include "tests/tools/serve/routes.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <google/protobuf/util/json_util.h>

#include "api/net/grpc_client.h"
#include "api/proto/cluster.pb.h"
#include "api/proto/election.pb.h"
#include "api/proto/lock.pb.h"
#include "tests/support/check.h"

namespace keelson::test {
namespace {

using nlohmann::json;
namespace protobuf = google::protobuf;

constexpr std::chrono::seconds answer_limit{60};

// A refused watch is a message within a stream that goes on.
bool says_denied(const std::string& text) {
  return text.find("permission denied") != std::string::npos;
}

std::string wire_form(const EtcdRoute& route) {
  // Naming one message of a file links in all of them.
  for (const auto* linked :
       {etcdserverpb::EmptyRequest::descriptor(), v3lockpb::LockRequest::descriptor(),
        v3electionpb::LeaderRequest::descriptor()}) {
    invariant(linked != nullptr, "etcd's messages are linked in");
  }
  const auto* type = protobuf::DescriptorPool::generated_pool()->FindMessageTypeByName(route.type);
  if (type == nullptr) throw std::runtime_error("no message " + route.type);
  const std::unique_ptr<protobuf::Message> message(
      protobuf::MessageFactory::generated_factory()->GetPrototype(type)->New());
  EXPECT_TRUE(protobuf::util::JsonStringToMessage(route.request.dump(), message.get()).ok())
      << route.request;
  return message->SerializeAsString();
}

}  // namespace

Answer ask(const Plane& plane, const std::string& token, const HttpRoute& route) {
  net::Headers headers = route.headers;
  if (!headers.has("content-type")) headers.add("content-type", "application/json");
  const auto stream = must(plane.http(token)->open(
      {.method = route.method, .target = route.target, .headers = headers, .body = route.body}));
  const int status = stream->head().status;
  const std::string text = must(stream->read_line(answer_limit)).value_or("");
  const bool refused = status == 401 || status == 403 || says_denied(text);
  return {refused, !refused && status / 100 == 2, fmt::format("{} {}", status, text)};
}

Answer ask_gateway(const Plane& plane, const std::string& token, const EtcdRoute& route) {
  return ask(plane, token, {"POST", "/v3/" + route.gateway, route.request.dump()});
}

Answer ask_grpc(const Plane& plane, const std::string& token, const EtcdRoute& route) {
  net::Loop loop;
  const auto channel =
      must(net::GrpcChannel::create(loop, must(net::Endpoint::parse(plane.url())),
                                    {.tls = {.ca_pem = read_file(plane.ca_file())}}));
  net::GrpcCallOptions options;
  if (!token.empty()) options.metadata.add("token", token);
  const auto stream = channel->open("/" + route.method, options);
  stream->send(wire_form(route));
  stream->close_send();
  if (const auto message = stream->read(answer_limit))
    return {says_denied(*message), !says_denied(*message), *message};
  const net::GrpcStatus status = stream->status().value();
  return {status.code == net::GrpcCode::unauthenticated ||
              status.code == net::GrpcCode::permission_denied,
          false, status.message};
}

std::string encoded(const std::string& bytes) { return absl::Base64Escape(bytes); }

json keys(const std::string& key, const std::string& end, json others) {
  others["key"] = encoded(key);
  if (!end.empty()) others["range_end"] = encoded(end);
  return others;
}

EtcdRoute range(json request) {
  return {"kv/range", "etcdserverpb.KV/Range", "etcdserverpb.RangeRequest", std::move(request)};
}

EtcdRoute put(json request) {
  return {"kv/put", "etcdserverpb.KV/Put", "etcdserverpb.PutRequest", std::move(request)};
}

EtcdRoute delete_range(json request) {
  return {"kv/deleterange", "etcdserverpb.KV/DeleteRange", "etcdserverpb.DeleteRangeRequest",
          std::move(request)};
}

EtcdRoute txn(json request) {
  return {"kv/txn", "etcdserverpb.KV/Txn", "etcdserverpb.TxnRequest", std::move(request)};
}

EtcdRoute watch(json create_request) {
  return {"watch",
          "etcdserverpb.Watch/Watch",
          "etcdserverpb.WatchRequest",
          {{"create_request", std::move(create_request)}}};
}

EtcdRoute lease(const std::string& verb, json request) {
  return {"lease/" + absl::AsciiStrToLower(verb), "etcdserverpb.Lease/Lease" + verb,
          "etcdserverpb.Lease" + verb + "Request", std::move(request)};
}

std::string make_token(const Plane& plane, const std::string& name, const std::string& role) {
  std::string token = run_ok(plane.keelson({"token", "create", name, "--role", role}));
  token.pop_back();
  return token;
}

}  // namespace keelson::test
