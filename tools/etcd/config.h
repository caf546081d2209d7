// tools/etcd/config.h: what etcd's flags mean for each part of the server.
#pragma once
#include "api/auth/auth.h"
#include "api/etcd/service.h"
#include "api/net/server.h"
#include "api/recovery/recovery.h"
#include "tools/etcd/flags.h"

namespace keelson::cli {

struct EtcdConfig {
  StoreOptions store;
  RecoveryOptions recovery;
  auth::AuthOptions auth;
  etcd::ServiceOptions service;
  net::ServerLimits limits;
  net::TlsServerOptions tls;
  std::vector<net::Endpoint> client_endpoints;
  std::vector<net::Endpoint> http_endpoints;  // If there are any, the others serve only gRPC.
  std::vector<net::Endpoint> metrics_endpoints;
};

// Touches no file. An error names the flag.
[[nodiscard]] Result<EtcdConfig> configure_etcd(const EtcdFlags& flags);

}  // namespace keelson::cli
