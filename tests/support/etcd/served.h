// tests/support/etcd/served.h: the etcd service on a scratch store, inside the test's own process.
#pragma once
#include "api/auth/auth.h"
#include "api/etcd/service.h"
#include "tests/support/etcd/wire.h"
#include "tests/support/scratch.h"

namespace keelson::test {

struct ServedOptions {
  StoreOptions store;  // It counts from one, by default in a scratch directory.
  WatchHubOptions hub;
  etcd::ServiceOptions service;
  auth::AuthOptions auth = {.bcrypt_cost = 4};
  std::optional<net::TlsServerOptions> tls;
  const auth::Policy* policy = nullptr;  // In place of etcd's users.
};

class Served {
 public:
  explicit Served(ServedOptions options = {});
  ~Served() { stop(); }
  Served(const Served&) = delete;
  Served& operator=(const Served&) = delete;

  void stop();
  // On the same directory and port.
  void restart();

  [[nodiscard]] std::string url() const { return endpoint_.url(); }
  [[nodiscard]] Store& store() { return *store_; }
  [[nodiscard]] WatchHub& hub() { return *hub_; }

 private:
  ScratchDir dir_;
  ServedOptions options_;
  net::Endpoint endpoint_;
  net::Loop loop_;
  std::unique_ptr<Store> store_;
  std::unique_ptr<WatchHub> hub_;
  std::unique_ptr<auth::Auth> auth_;
  std::unique_ptr<etcd::Service> service_;
  std::unique_ptr<net::Server> server_;
};

// For tests that run once over gRPC and once over the gateway.
class OverBoth : public testing::TestWithParam<Via> {
 protected:
  explicit OverBoth(ServedOptions options = {}) : server(std::move(options)) {}

  Served server;
  Wire wire{server.url(), GetParam()};
};

inline void PrintTo(Via via, std::ostream* out) { *out << (via == Via::grpc ? "grpc" : "gateway"); }

#define KEELSON_OVER_BOTH(suite)                                              \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::Values(Via::grpc, Via::gateway), \
                           testing::PrintToStringParamName())

}  // namespace keelson::test
