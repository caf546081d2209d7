#include "api/client/connection.h"

#include <cstdlib>
#include <nlohmann/json.hpp>
#include <utility>

#include "api/client/failover.h"
#include "api/kubeconfig/kubeconfig.h"
#include "api/schema/json_text.h"

namespace keelson::client {
namespace {

using resource::Reason;
using resource::Reply;
using resource::Status;

constexpr std::size_t max_quoted_bytes = 200;
constexpr std::chrono::seconds failure_body_timeout{30};

struct Route {
  std::vector<net::Endpoint> endpoints;
  net::HttpClientOptions options;
  std::string ns;
  std::string advice;
};

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

Route through_socket(const std::string& data_dir) {
  return {.endpoints = {{.unix_path = Path(data_dir) / "keelson.sock"}},
          .advice = fmt::format("Is `keelson serve --data-dir {}` (or `edge`, or your own program) "
                                "running, as this user?",
                                data_dir)};
}

Result<Route> through_https(const std::vector<std::string>& servers,
                            const net::TlsClientOptions& tls, const std::string& token) {
  Route route{.options = {.tls = tls}, .advice = "Is the server running, and at that address?"};
  for (const std::string& server : servers) {
    const Result<net::Endpoint> endpoint = net::Endpoint::parse(server);
    if (!endpoint || !endpoint->tls) {
      return fail(Code::invalid_argument, "the server must be https://HOST:PORT, not \"{}\"",
                  server);
    }
    route.endpoints.push_back(*endpoint);
  }
  if (!token.empty()) route.options.headers.add("authorization", "Bearer " + token);
  return route;
}

Result<Route> through_kubeconfig(const std::string& file, const std::string& context_name) {
  KEELSON_LET(context, kubeconfig::read(file, context_name));
  context.other_servers.insert(context.other_servers.begin(), context.server);
  Result<Route> route = through_https(context.other_servers, context.tls, context.token);
  if (!route) return fail(route.error().code, "kubeconfig {}: {}", file, route.error().message);
  route->ns = context.ns;
  route->advice =
      fmt::format("Is the server that {} names running, and is that file up to date?", file);
  return route;
}

Result<Route> find_route(Target target) {
  if (!target.servers.empty()) return through_https(target.servers, target.tls, target.token);
  if (!target.data_dir.empty() && !target.kubeconfig.empty()) {
    return fail(Code::invalid_argument, "give --data-dir or --kubeconfig, not both");
  }
  if (target.data_dir.empty() && target.kubeconfig.empty()) {
    if (target.context.empty()) target.data_dir = environment("KEELSON_DATA_DIR");
    const std::string files = environment("KUBECONFIG");
    target.kubeconfig = files.substr(0, files.find(':'));
  }
  if (!target.data_dir.empty()) return through_socket(target.data_dir);
  if (!target.kubeconfig.empty()) return through_kubeconfig(target.kubeconfig, target.context);
  return fail(Code::invalid_argument,
              "which server? Give --data-dir DIR or --kubeconfig FILE, or set KEELSON_DATA_DIR or "
              "KUBECONFIG");
}

bool succeeded(const net::Response& response) { return response.status / 100 == 2; }

}  // namespace

Connection::Connection(std::unique_ptr<net::HttpClient> http, std::string ns, std::string advice)
    : http_(std::move(http)), ns_(std::move(ns)), advice_(std::move(advice)) {}

Result<std::shared_ptr<Connection>> Connection::open(const Target& target) {
  KEELSON_LET(route, find_route(target));
  route.options.headers.add("user-agent", "keelson");
  KEELSON_LET(http, make_failover_client(route.endpoints, route.options));
  if (!target.ns.empty()) route.ns = target.ns;
  return std::make_shared<Connection>(std::move(http), route.ns.empty() ? "default" : route.ns,
                                      route.advice);
}

Reply<Json> Connection::call(const net::ClientRequest& request) const {
  const Result<net::Response> response = http_->send(request);
  if (!response) return fail(explain(response.error()));
  if (!succeeded(*response)) return fail(failure_of(*response));
  Json body = schema::parse_text(response->body);
  if (body.is_discarded())
    return resource::refuse(Reason::internal, "the server's reply is not JSON");
  return body;
}

Reply<Json> Connection::post(std::string path, const Json& body) const {
  net::ClientRequest request{.method = "POST",
                             .target = std::move(path),
                             .headers = {{"content-type", "application/json"}}};
  try {
    request.body = body.dump();
  } catch (const Json::type_error&) {
    return resource::refuse(Reason::bad_request, "the request holds text that is not UTF-8");
  }
  return call(request);
}

Reply<std::unique_ptr<net::ReplyStream>> Connection::stream(
    const net::ClientRequest& request) const {
  auto reply = http_->open(request);
  if (!reply) return fail(explain(reply.error()));
  if (succeeded((*reply)->head())) return std::move(*reply);
  net::Response refusal = (*reply)->head();
  refusal.body = (*reply)->read_all(failure_body_timeout).value_or("");
  return fail(failure_of(refusal));
}

Status Connection::explain(const Error& error) const {
  return {Reason::unavailable, fmt::format("{}. {}", error.message, advice_)};
}

Status failure_of(const net::Response& response) {
  const Json body = Json::parse(response.body, nullptr, /*allow_exceptions=*/false);
  if (resource::text_of(resource::member(body, "kind")) == "Status") return Status::from_json(body);
  std::string message = fmt::format("the server answered {}: {}", response.status,
                                    response.body.substr(0, max_quoted_bytes));
  if (response.body.starts_with("404 page not found")) {
    message =
        "the server answered 404, page not found. If it is `keelson etcd`, it has keys and no "
        "objects: use etcdctl. This command needs `keelson serve`";
  }
  return Status::from_json({{"kind", "Status"}, {"code", response.status}, {"message", message}});
}

}  // namespace keelson::client
