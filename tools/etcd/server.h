// tools/etcd/server.h: the store, the etcd service and their listeners, put together.
#pragma once
#include "tools/etcd/config.h"

namespace keelson::cli {

// Serves from `start` until it is destroyed.
class EtcdDaemon {
 public:
  [[nodiscard]] static Result<std::unique_ptr<EtcdDaemon>> start(EtcdConfig config);
  explicit EtcdDaemon(const net::ServerLimits& limits) : server_(loop_, limits) {}
  ~EtcdDaemon() { server_.stop(); }

 private:
  // What a listener serves.
  struct Routes {
    bool grpc = false;
    bool gateway = false;
    bool probes = false;
    bool recovery = false;
  };
  struct Socket {
    net::Listener listener;
    Routes routes;
  };

  [[nodiscard]] static Result<std::vector<Socket>> bind(EtcdConfig& config);
  [[nodiscard]] Result<> open(EtcdConfig& config);
  [[nodiscard]] Result<> serve(Socket socket, const net::TlsServerOptions& tls);
  void route(const net::ExchangePtr& exchange, Routes routes);

  // Each needs those above it.
  std::unique_ptr<Store> store_;
  std::unique_ptr<WatchHub> hub_;
  std::unique_ptr<auth::Auth> auth_;
  net::Loop loop_;
  net::Server server_;
  std::unique_ptr<Recovery> recovery_;
  std::unique_ptr<etcd::Service> service_;
};

}  // namespace keelson::cli
