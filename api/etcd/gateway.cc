#include "api/etcd/gateway.h"

#include <algorithm>
#include <limits>

#include "api/etcd/json.h"

namespace keelson::etcd {
namespace {

// A body is parsed on the loop, before the caller is known.
constexpr size_t max_stream_messages = 10'000;

int http_status(net::GrpcCode code) {
  constexpr std::array<int, CallCounters::codes> statuses = {
      200, 408, 500, 400, 504, 404, 409, 403, 429, 400, 409, 400, 501, 500, 503, 500, 401};
  return statuses.at(static_cast<size_t>(code));
}

// An origin that is not allowed has been refused before this.
net::Response json_response(const net::Request& request, int status, std::string body) {
  net::Response response = net::make_response(status, "application/json", std::move(body));
  if (const std::string_view origin = request.headers.get("origin"); !origin.empty()) {
    response.headers.add("access-control-allow-origin", origin);
    response.headers.add("vary", "origin");
  }
  return response;
}

net::Response preflight(const net::Request& request) {
  net::Response response = json_response(request, 200, "");
  response.headers.add("access-control-allow-methods", "POST, OPTIONS");
  response.headers.add("access-control-allow-headers", "accept, content-type, authorization");
  return response;
}

bool is_listed(const std::vector<std::string>& allowed, std::string_view name) {
  return std::ranges::any_of(allowed,
                             [&](const auto& each) { return each == "*" || each == name; });
}

std::string_view host_name(std::string_view authority) {
  if (authority.starts_with('[')) return authority.substr(1, authority.find(']') - 1);
  return authority.substr(0, authority.find(':'));
}

// The path under /v3/, if it has one.
std::optional<std::string_view> route_of(std::string_view path) {
  for (const std::string_view root : {"/v3/", "/v3beta/"}) {
    if (!path.starts_with(root)) continue;
    path.remove_prefix(root.size());
    // Some clients use the names from before leases had a service of their own.
    return path.starts_with("kv/lease/") ? path.substr(3) : path;
  }
  return std::nullopt;
}

// Turns a stream's messages into lines of JSON.
class JsonLines final : public net::BodySource {
 public:
  JsonLines(Stream stream, const Message& reply)
      : stream_(std::move(stream)), reply_(reply.New()) {}

  net::Pull pull(std::string& out) override {
    std::string framed;
    net::GrpcWriter writer(framed);
    const net::GrpcPull next = stream_->pull(writer);
    net::GrpcDecoder decoder(std::numeric_limits<size_t>::max());
    std::string_view rest = framed;
    while (const std::optional<std::string_view> message = decoder.next(rest)) {
      if (!proto::parse(*message, *reply_)) return net::Pull::failed;
      out += R"({"result":)";
      append_json(*reply_, out);
      out += "}\n";
    }
    if (const auto* status = std::get_if<net::GrpcStatus>(&next)) return end(*status, out);
    return std::get<net::Pull>(next);
  }

  net::Pull stop(std::string& out) override { return end(server_stopped(), out); }

 private:
  // Clients differ in which of these names they read.
  static net::Pull end(const net::GrpcStatus& status, std::string& out) {
    if (!status.ok()) {
      out += fmt::format(
          R"({{"error":{{"code":{0},"grpc_code":{0},"http_code":{1},"message":{2}}}}})"
          "\n",
          static_cast<int>(status.code), http_status(status.code), json_string(status.message));
    }
    return net::Pull::done;
  }

  const Stream stream_;
  const std::unique_ptr<Message> reply_;
};

}  // namespace

net::Response gateway_reply(const net::Request& request, const Message& reply) {
  std::string body;
  append_json(reply, body);
  return json_response(request, 200, std::move(body));
}

net::Response gateway_error(const net::Request& request, const net::GrpcStatus& status) {
  return json_response(request, http_status(status.code),
                       fmt::format(R"({{"error":{0},"code":{1},"message":{0}}})",
                                   json_string(status.message), static_cast<int>(status.code)));
}

Gateway::Gateway(Core& core, const Methods& methods) : core_(core) {
  for (const Method& method : methods.all()) {
    if (!method.route.empty()) routes_[method.route] = &method;
  }
}

// Without these checks, any web page could use a browser to reach a server on its machine.
std::optional<net::Response> Gateway::refusal(const net::Request& request) const {
  if (request.headers.has("origin") &&
      !is_listed(core_.options.allowed_origins, request.headers.get("origin"))) {
    return net::text_response(403, "requests from this web page are refused; see --cors\n");
  }
  if (!request.peer->tls &&
      !is_listed(core_.options.allowed_hosts, host_name(request.headers.get("host")))) {
    return net::text_response(421, "the Host header is not in --host-whitelist\n");
  }
  return std::nullopt;
}

bool Gateway::serve(const net::ExchangePtr& exchange) const {
  const net::Request& request = exchange->request();
  const std::optional<std::string_view> route = route_of(request.path());
  if (!route) return false;
  const auto found = routes_.find(absl::string_view(route->data(), route->size()));
  if (std::optional<net::Response> refused = refusal(request)) {
    exchange->respond(std::move(*refused));
  } else if (request.method == "OPTIONS") {
    exchange->respond(preflight(request));
  } else if (found == routes_.end()) {
    exchange->respond(gateway_error(request, {net::GrpcCode::not_found, "Not Found"}));
  } else if (request.method != "POST") {
    exchange->respond(
        gateway_error(request, {net::GrpcCode::unimplemented, "Method Not Allowed; use POST"}));
  } else {
    // Base64 takes a third more, and names take some.
    const size_t max_bytes = (core_.options.max_request_bytes + message_allowance_bytes) * 3 / 2;
    net::read_body(
        exchange, max_bytes, [this, method = found->second, exchange](Result<std::string> body) {
          if (body) return run(*method, exchange, *body);
          exchange->respond(gateway_error(
              exchange->request(), {net::GrpcCode::resource_exhausted, body.error().message}));
        });
  }
  return true;
}

void Gateway::run(const Method& method, const net::ExchangePtr& exchange,
                  const std::string& body) const {
  Result<std::vector<std::string>> messages =
      read_json_messages(body, *method.request, method.takes_stream ? max_stream_messages : 1);
  if (!messages) {
    return exchange->respond(gateway_error(exchange->request(), grpc_status(messages.error())));
  }
  if (!method.takes_stream) messages->resize(1);  // An empty body is an empty request.
  if (method.run) return Call::start(core_, method, exchange, Encoding::json, messages->front());

  const Stream stream = open_stream(method, exchange);
  for (const std::string& message : *messages) stream->on_message(message);
  stream->on_half_close();
  exchange->respond(json_response(exchange->request(), 200, ""),
                    std::make_shared<JsonLines>(stream, *method.reply));
}

}  // namespace keelson::etcd
