// controllers/service/gateway.h: the DNS server and the proxy of one machine.
//
// It has no socket and no thread until the first Service is published, and the DNS server stops
// with the last.
#pragma once
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "controllers/runtime/setup.h"
#include "controllers/service/dns_server.h"
#include "controllers/service/proxy.h"
#include "controllers/service/routing.h"

namespace keelson::service {

// Callable from any thread.
class Gateway {
 public:
  struct Standing {
    std::shared_ptr<const Routing> routing;  // Null if it has not been published.
    std::string fault;                       // Why some port is not served.
  };

  explicit Gateway(Host host) : host_(std::move(host)), zone_(service_domain) {}

  [[nodiscard]] const Host& host() const { return host_; }
  // Is given each Service that has been published.
  void set_waker(controllers::Waker waker);

  // Serves as much of it as it can, and tries again whatever failed before.
  void publish(const Key& service, std::shared_ptr<const Routing> routing);
  void withdraw(const Key& service);
  [[nodiscard]] Standing standing(const Key& service) const;

  // Whether the proxy has a connection to this Process, or may still make one.
  [[nodiscard]] bool uses(const Key& process) const;

 private:
  struct OpenPort {
    std::shared_ptr<Pool> pool = std::make_shared<Pool>();
    std::unique_ptr<Proxy::Listener> listener;
    std::map<std::string, std::shared_ptr<Backend>> backends;  // By replica.

    // Its connections keep the pool, which must not keep the backends that they do not use.
    ~OpenPort() { pool->set({}, {}); }
  };
  struct Served {
    Standing standing;
    std::vector<std::unique_ptr<OpenPort>> ports;
  };

  [[nodiscard]] Result<> start_dns();
  [[nodiscard]] Result<OpenPort*> open_port(Served& served, const Address& address);
  void fill(OpenPort& port, const std::string& ns, const Routing::Port& wanted, PoolLimits limits);

  const Host host_;
  Zone zone_;
  mutable std::mutex mutex_;  // Guards all below.
  controllers::Waker waker_;
  std::unique_ptr<DnsServer> dns_;
  std::unique_ptr<Proxy> proxy_;
  std::map<Key, Served> served_;
  std::multimap<Key, std::weak_ptr<Backend>> backends_;  // By Process.
};

}  // namespace keelson::service
