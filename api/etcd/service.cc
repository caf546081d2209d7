#include "api/etcd/service.h"

#include "api/auth/auth.h"
#include "api/etcd/gateway.h"
#include "api/etcd/probes.h"

namespace keelson::etcd {
namespace {

Methods all_methods(Core& core, auth::Auth* auth) {
  Methods methods;
  add_kv_methods(methods);
  add_watch_method(methods, core);
  add_lease_methods(methods, core);
  add_maintenance_methods(methods, core);
  add_snapshot_method(methods, core);
  add_cluster_methods(methods);
  add_lock_methods(methods);
  add_election_methods(methods, core);
  add_auth_methods(methods, core, auth);
  return methods;
}

bool is_at_or_under(std::string_view path, std::string_view root) {
  return path.starts_with(root) && (path.size() == root.size() || path[root.size()] == '/');
}

class EtcdService final : public Service {
 public:
  EtcdService(Store& store, WatchHub& hub, const auth::Policy& policy, auth::Auth* auth,
              ServiceOptions options)
      : core_(store, hub, policy, std::move(options)),
        methods_(all_methods(core_, auth)),
        gateway_(core_, methods_),
        router_({core_.options.max_request_bytes + message_allowance_bytes, server_stopped()}) {
    for (const Method& method : methods_.all()) route(method);
  }

  ~EtcdService() override { core_.drain(); }

  bool serve_api(const net::ExchangePtr& exchange) override {
    if (!net::is_grpc(exchange->request()))
      return core_.options.gateway && gateway_.serve(exchange);
    router_.handle(exchange);
    return true;
  }

  bool serve_probe(const net::ExchangePtr& exchange) override {
    const net::Request& request = exchange->request();
    const std::string_view path = request.path();
    if (path == "/version") {
      serve_page(exchange, version_page);
    } else if (path == "/health") {
      serve_page(exchange, [&] { return health_page(core_, request); });
    } else if (path == "/metrics") {
      serve_page(exchange, [this] { return metrics_page(core_, methods_); });
    } else if (is_at_or_under(path, "/livez") || is_at_or_under(path, "/readyz")) {
      serve_page(exchange, [&] { return checks_page(core_, request); });
    } else {
      return false;
    }
    return true;
  }

 private:
  void route(const Method& method) {
    std::string path = fmt::format("/{}/{}", method.service, method.name);
    if (method.run) {
      router_.add_unary(std::move(path), [&](const net::GrpcCall& call, std::string_view request) {
        Call::start(core_, method, call.exchange(), Encoding::grpc, request);
      });
    } else {
      router_.add_stream(std::move(path), [&](const net::GrpcCall& call) {
        return open_stream(method, call.exchange());
      });
    }
  }

  // `page` may refer to the request, which the exchange keeps alive.
  void serve_page(const net::ExchangePtr& exchange, std::function<net::Response()> page) {
    const std::string& method = exchange->request().method;
    if (method != "GET" && method != "HEAD") {
      exchange->respond(net::text_response(405, "Method Not Allowed\n"));
    } else if (!core_.chores.submit([exchange, page] { exchange->respond(page()); })) {
      exchange->respond(net::text_response(429, "too many requests\n"));
    }
  }

  Core core_;
  const Methods methods_;
  const Gateway gateway_;
  net::GrpcRouter router_;
};

}  // namespace

std::unique_ptr<Service> make_service(Store& store, WatchHub& hub, const auth::Policy& policy,
                                      ServiceOptions options) {
  return std::make_unique<EtcdService>(store, hub, policy, nullptr, std::move(options));
}

std::unique_ptr<Service> make_service(Store& store, WatchHub& hub, auth::Auth& auth,
                                      ServiceOptions options) {
  return std::make_unique<EtcdService>(store, hub, auth, &auth, std::move(options));
}

}  // namespace keelson::etcd
