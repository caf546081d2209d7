#include "api/access/access.h"

#include <absl/strings/match.h>
#include <spdlog/spdlog.h>

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "api/access/certificates.h"
#include "api/access/etcd_login.h"
#include "api/access/issuer.h"
#include "api/access/join.h"
#include "api/access/sharing.h"
#include "api/net/grpc_server.h"
#include "api/net/stranger.h"
#include "api/net/worker_pool.h"
#include "api/resource/wire.h"
#include "api/rest/api.h"

namespace keelson::access {
namespace {

using resource::Caller;
using resource::Reason;
using resource::Role;

constexpr std::size_t max_token_request_bytes = 4096;
constexpr std::size_t max_waiting_token_requests = 256;

bool is_health_check(const net::Request& request) {
  const std::string_view path = request.path();
  if (net::is_grpc(request)) return path == "/grpc.health.v1.Health/Check";
  return (request.method == "GET" || request.method == "HEAD") &&
         (path == "/readyz" || path == "/livez" || path == "/healthz" || path == "/health");
}

// Judged by the decoded path, which is the most that any route could make of it.
bool is_for_admins(const net::Request& request) {
  const std::vector<std::string> segments = request.segments();
  return !segments.empty() && segments[0].starts_with("keelson") &&
         request.path() != resource::wire::kinds_path;
}

bool is_token_route(std::string_view path) {
  return path == tokens_path || (path.starts_with(tokens_path) && path[tokens_path.size()] == '/');
}

std::string_view secret_in(const net::Request& request) {
  constexpr std::string_view scheme = "Bearer ";
  std::string_view secret = request.headers.get("authorization");
  if (secret.empty()) return request.headers.get("token");
  if (absl::StartsWithIgnoreCase({secret.data(), secret.size()}, {scheme.data(), scheme.size()})) {
    secret.remove_prefix(scheme.size());
  }
  return secret;
}

void turn_away(const net::ExchangePtr& exchange, Reason reason, std::string message) {
  const bool unknown = reason == Reason::unauthorized;
  if (net::is_grpc(exchange->request())) {
    net::GrpcCall(exchange).fail(
        {unknown ? net::GrpcCode::unauthenticated : net::GrpcCode::permission_denied, message});
    return;
  }
  net::Response response = rest::status_response({reason, std::move(message)});
  if (unknown) response.headers.add("www-authenticate", "Bearer");
  exchange->respond(std::move(response));
}

class FileAccess final : public Access {
 public:
  FileAccess(AccessOptions options, Certificates certificates, std::unique_ptr<Tokens> tokens,
             std::string instance_token)
      : options_(std::move(options)),
        certificates_(std::move(certificates)),
        tokens_(std::move(tokens)),
        instance_token_(std::move(instance_token)),
        issuer_(*tokens_, *options_.clock, options_.data_dir / "admin.kubeconfig",
                certificates_.authority_certificate()),
        renewer_([this](const std::stop_token& stop) { keep_renewing(stop); }) {
    if (!options_.sharing) return;
    tokens_->admit(instance_token_, {"instance", Role::admin});
    follower_ = follow_tokens(options_.sharing->kv, [this] { follow_others(); });
  }

  [[nodiscard]] const std::string& authority() const override {
    return certificates_.authority_certificate();
  }
  [[nodiscard]] const std::string& instance_token() const override { return instance_token_; }

  [[nodiscard]] net::TlsServerOptions tls() const override {
    return {.cert_file = certificates_.server_file(), .key_file = certificates_.server_file()};
  }

  Result<> write_kubeconfig(const net::Endpoint& listener) override {
    net::Endpoint address = listener;
    address.tls = true;
    if (is_wildcard(address.host)) address.host = "127.0.0.1";
    if (options_.sharing) issuer_.advertise_others(options_.sharing->other_urls());
    return issuer_.advertise(address.url());
  }

  [[nodiscard]] std::optional<Caller> authenticate(const net::Request& request) const override {
    return identify(request, nullptr);
  }

  void serve_role(Role role, RoleHandler handler) override { roles_[role] = std::move(handler); }

  net::Handler guard(net::Handler next) override {
    return [this, next = std::move(next)](const net::ExchangePtr& exchange) {
      const net::Request& request = exchange->request();
      if (const bool health = is_health_check(request);
          health || request.path() == etcd_login_path) {
        limit_time(*exchange);
        return health ? next(exchange) : etcd_login_.handle(exchange);
      }
      if (request.path() == join_path) return serve_join(exchange);
      const bool about_tokens = is_token_route(request.path());
      // Whoever revokes their own token still gets the answer.
      const std::optional<Caller> caller = identify(request, about_tokens ? nullptr : exchange);
      if (!caller) {
        limit_time(*exchange);
        return turn_away(exchange, Reason::unauthorized,
                         secret_in(request).empty()
                             ? "Unauthorized: the request has no token"
                             : "Unauthorized: the token is unknown or revoked");
      }
      if (resource::is_narrow(caller->role)) return serve_narrow(exchange, *caller, next);
      if (caller->role != Role::admin && is_for_admins(request)) {
        limit_time(*exchange);
        return turn_away(
            exchange, Reason::forbidden,
            fmt::format("the token \"{}\" may only view; this needs the role admin", caller->name));
      }
      about_tokens ? serve_tokens(exchange) : next(exchange);
    };
  }

 private:
  // Otherwise a peer that neither sends nor reads would keep its stream and connection for ever.
  void limit_time(net::Exchange& exchange) const {
    net::mark_as_strangers(exchange);
    exchange.after(options_.stranger_timeout, [&exchange] { exchange.abort(); });
  }

  std::optional<Caller> identify(const net::Request& request,
                                 const net::ExchangePtr& opened) const {
    if (request.peer->is_owner) return Caller{"owner", Role::admin};
    return tokens_->find(secret_in(request), opened);
  }

  void serve_narrow(const net::ExchangePtr& exchange, const Caller& caller,
                    const net::Handler& next) const {
    const net::Request& request = exchange->request();
    const std::string own_routes = fmt::format("/keelson/v1/{}/", resource::role_name(caller.role));
    if (!net::is_grpc(request) && !is_token_route(request.path())) {
      if (request.path().starts_with(own_routes)) return next(exchange);
      if (const auto owner = roles_.find(caller.role); owner != roles_.end()) {
        return owner->second(exchange, caller);
      }
    }
    limit_time(*exchange);
    turn_away(exchange, Reason::forbidden,
              fmt::format("the token \"{}\" reaches only {}", caller.name, own_routes));
  }

  // Both secrets are in headers, so a stranger gets neither a body read nor a place in the queue.
  void serve_join(const net::ExchangePtr& exchange) {
    limit_time(*exchange);
    const net::Request& request = exchange->request();
    const std::string_view join_secret = request.headers.get(join_header);
    if (request.method != "POST" ||
        (!tokens_->is_join_token(join_secret) && !tokens_->find(secret_in(request)))) {
      return turn_away(exchange, Reason::unauthorized,
                       "the join token is unknown, used or revoked");
    }
    on_disk_worker(exchange, [this, exchange, join_secret] {
      exchange->respond(issuer_.redeem(join_secret, secret_in(exchange->request())));
    });
  }

  void on_disk_worker(const net::ExchangePtr& exchange, net::Task task) {
    if (disk_worker_.submit(std::move(task))) return;
    exchange->respond(rest::status_response(
        {Reason::too_many_requests, "too many requests about tokens are waiting; try again"}));
  }

  void serve_tokens(const net::ExchangePtr& exchange) {
    net::read_body(exchange, max_token_request_bytes, [this, exchange](Result<std::string> body) {
      if (!body) return exchange->respond(rest::status_response(body.error()));
      on_disk_worker(exchange, [this, exchange, text = std::move(*body)] {
        // The token may have been revoked while its request waited.
        if (!authenticate(exchange->request())) return exchange->abort();
        exchange->respond(issuer_.answer(exchange->request(), text));
      });
    });
  }

  void follow_others() {
    const Result<Revision> revision = tokens_->catch_up();
    if (!revision) return spdlog::debug("cannot read the tokens: {}", revision.error().message);
    std::vector<std::string> urls = options_.sharing->other_urls();
    if (*revision == followed_ && urls == other_urls_) return;
    // This may make a token and wait for the others, who may be waiting for this thread.
    if (!disk_worker_.submit([this, urls] { issuer_.advertise_others(urls); })) return;
    followed_ = *revision;
    other_urls_ = std::move(urls);
  }

  void keep_renewing(const std::stop_token& stop) const {
    std::mutex mutex;
    std::condition_variable_any stopped;
    std::unique_lock lock(mutex);
    while (!stopped.wait_for(lock, stop, options_.renewal_check,
                             [&] { return stop.stop_requested(); })) {
      if (const Result<> renewed = certificates_.renew(options_.clock->now()); !renewed) {
        spdlog::error("cannot renew the server's certificate: {}", renewed.error().message);
      }
    }
  }

  const AccessOptions options_;
  const Certificates certificates_;
  const std::unique_ptr<Tokens> tokens_;
  const std::string instance_token_;
  Issuer issuer_;
  std::map<Role, RoleHandler> roles_;
  const net::GrpcRouter etcd_login_ = make_etcd_login(*tokens_);
  net::WorkerPool disk_worker_{1, max_waiting_token_requests};
  std::jthread renewer_;
  // What the follower last saw.
  Revision followed_;
  std::vector<std::string> other_urls_;
  std::jthread follower_;
};

}  // namespace

Result<std::unique_ptr<Access>> Access::open(AccessOptions options) {
  if (!options.clock) options.clock = system_clock();
  const Path directory = options.data_dir / "credentials";
  KEELSON_TRY(Files().make_directories(directory));
  std::string instance_token;
  if (options.sharing) {
    KEELSON_LET(authority, share_authority(options.sharing->kv, directory));
    instance_token = instance_secret(authority);
  }
  KEELSON_LET(certificates, Certificates::open(directory, options.names));
  KEELSON_TRY(certificates.renew(options.clock->now()));
  KEELSON_LET(tokens, Tokens::open(directory / "tokens.json", options.sharing));
  return std::make_unique<FileAccess>(std::move(options), std::move(certificates),
                                      std::move(tokens), std::move(instance_token));
}

}  // namespace keelson::access
