#include "tools/etcd/server.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "api/net/grpc_server.h"
#include "api/recovery/lines.h"
#include "store/backup/etcd_directory.h"

namespace keelson::cli {
namespace {

// Coming up empty, or on a store that is older than etcd's files beside it, would look to every
// client like the loss of its data.
Result<> refuse_etcds_directory(const Path& directory) {
  const Path member = directory / "member";
  std::error_code error;
  if (!std::filesystem::exists(member, error)) return {};
  const auto store_written = last_written(store_path(directory));
  if (store_written > last_written(member)) return {};
  if (store_written) {
    return fail(Code::failed_precondition,
                "{0} holds etcd's data, written later than the Keelson store beside it; nothing "
                "was changed. To use Keelson's, move {1} out of the directory. To use etcd's, move "
                "{2} out, stop etcd, and run\n"
                "  keelson restore {0} --data-dir {0}",
                directory.string(), member.string(), store_path(directory).string());
  }
  return fail(Code::failed_precondition,
              "{0} holds etcd's data, which Keelson cannot open in place; nothing was changed. "
              "With etcd stopped, import it:\n"
              "  keelson restore {0} --data-dir {0}\n"
              "That leaves etcd's files as they are. Then start again",
              directory.string());
}

// The tokens and certificates that guard a control plane's store mean nothing to this server.
Result<> refuse_control_planes_directory(const Path& directory) {
  if (!Files().is_directory(directory / "credentials")) return {};
  return fail(
      Code::failed_precondition,
      "{0} belongs to `keelson serve`, as it holds credentials/. `keelson etcd` would serve "
      "its Secrets without asking for those credentials; nothing was changed. Run\n"
      "  keelson serve --data-dir {0}\n"
      "which also speaks etcd's protocol, or restore a backup into a new directory",
      directory.string());
}

}  // namespace

Result<std::unique_ptr<EtcdDaemon>> EtcdDaemon::start(EtcdConfig config) {
  KEELSON_TRY(refuse_control_planes_directory(config.store.directory));
  KEELSON_TRY(refuse_etcds_directory(config.store.directory));
  auto daemon = std::make_unique<EtcdDaemon>(config.limits);
  KEELSON_LET(store, open_store(config.store));
  daemon->store_ = std::move(store);
  KEELSON_LET(sockets, bind(config));
  KEELSON_TRY(daemon->open(config));
  for (Socket& socket : sockets) KEELSON_TRY(daemon->serve(std::move(socket), config.tls));
  spdlog::info("ready to serve client requests from {} at revision {}",
               config.store.directory.string(), daemon->store_->head());
  return daemon;
}

Result<std::vector<EtcdDaemon::Socket>> EtcdDaemon::bind(EtcdConfig& config) {
  const bool shares_port = config.http_endpoints.empty();
  const std::vector<net::Endpoint> owner = {{.unix_path = config.store.directory / "keelson.sock"}};
  // The owner's comes first, so that it is there once any other answers.
  const std::vector<std::pair<const std::vector<net::Endpoint>*, Routes>> groups = {
      {&owner, {.grpc = true, .gateway = true, .probes = true, .recovery = true}},
      {&config.metrics_endpoints, {.probes = true}},
      {&config.http_endpoints, {.gateway = true, .probes = true}},
      {&config.client_endpoints, {.grpc = true, .gateway = shares_port, .probes = shares_port}}};
  const bool advertises_bound = config.service.client_urls.empty();
  std::vector<Socket> sockets;
  for (const auto& [endpoints, routes] : groups) {
    for (const net::Endpoint& endpoint : *endpoints) {
      KEELSON_LET(listener, net::Listener::bind(endpoint));
      if (advertises_bound && endpoints == &config.client_endpoints) {
        config.service.client_urls.push_back(listener.endpoint().url());
      }
      sockets.push_back({std::move(listener), routes});
    }
  }
  return sockets;
}

Result<> EtcdDaemon::open(EtcdConfig& config) {
  KEELSON_LET(recovery, start_recovery(*store_, config.recovery));
  recovery_ = std::move(recovery);
  hub_ = make_watch_hub(*store_);
  KEELSON_LET(auth, auth::Auth::open(*store_, config.auth));
  auth_ = std::move(auth);
  config.service.more_metrics = [this] { return recovery_->metrics(); };
  config.service.server_stats = [this] { return server_.stats(); };
  config.service.archive_health = [this] { return recovery_->health(); };
  service_ = etcd::make_service(*store_, *hub_, *auth_, config.service);
  return {};
}

Result<> EtcdDaemon::serve(Socket socket, const net::TlsServerOptions& tls) {
  const net::Endpoint endpoint = socket.listener.endpoint();
  const Routes routes = socket.routes;
  KEELSON_TRY(server_.serve(
      std::move(socket.listener),
      [this, routes](const net::ExchangePtr& exchange) { route(exchange, routes); },
      endpoint.tls ? std::optional(tls) : std::nullopt));
  spdlog::info("listening on {}", endpoint.url());
  if (!endpoint.tls && !endpoint.is_unix() && !tls.cert_file.empty() &&
      (routes.grpc || routes.gateway)) {
    spdlog::warn("{} is not https, so it uses and checks no certificates", endpoint.url());
  }
  return {};
}

void EtcdDaemon::route(const net::ExchangePtr& exchange, Routes routes) {
  const net::Request& request = exchange->request();
  const bool is_grpc = net::is_grpc(request);
  if ((is_grpc ? routes.grpc : routes.gateway) && service_->serve_api(exchange)) return;
  if (routes.probes && service_->serve_probe(exchange)) return;
  if (routes.recovery && request.peer->is_owner) {
    if (request.path().starts_with(recovery_routes)) return recovery_->handle(exchange);
    if (request.path() == status_path) {
      return exchange->respond(
          net::make_response(200, "application/json", recovery::to_text(recovery_->status())));
    }
  }
  exchange->respond(net::text_response(404, "404 page not found\n"));
}

}  // namespace keelson::cli
