#include "controllers/service/gateway.h"

#include <algorithm>

namespace keelson::service {

void Gateway::set_waker(controllers::Waker waker) {
  const std::lock_guard lock(mutex_);
  waker_ = std::move(waker);
}

void Gateway::publish(const Key& service, std::shared_ptr<const Routing> routing) {
  std::unique_lock lock(mutex_);
  Served& served = served_[service];
  const std::string name = dns_name(service);
  if (!name.empty()) zone_.replace(name, routing->names);
  Result<> whole = start_dns();

  std::erase_if(served.ports, [&](const std::unique_ptr<OpenPort>& port) {
    return std::ranges::count(routing->ports, port->listener->address(), &Routing::Port::address) ==
           0;
  });
  for (const Routing::Port& wanted : routing->ports) {
    const Result<OpenPort*> port = open_port(served, wanted.address);
    if (port) {
      fill(**port, service.ns, wanted, routing->limits);
    } else {
      whole = fail(port.error());
    }
  }
  std::erase_if(backends_, [](const auto& entry) { return entry.second.expired(); });
  served.standing = {std::move(routing), whole ? std::string() : whole.error().message};

  const controllers::Waker waker = waker_;
  lock.unlock();
  waker.wake(service);
}

void Gateway::withdraw(const Key& service) {
  const std::lock_guard lock(mutex_);
  served_.erase(service);
  const std::string name = dns_name(service);
  if (!name.empty()) zone_.replace(name, {});
  if (served_.empty()) dns_.reset();
}

Gateway::Standing Gateway::standing(const Key& service) const {
  const std::lock_guard lock(mutex_);
  const auto found = served_.find(service);
  return found == served_.end() ? Standing() : found->second.standing;
}

bool Gateway::uses(const Key& process) const {
  const std::lock_guard lock(mutex_);
  const auto [first, last] = backends_.equal_range(process);
  return std::any_of(first, last, [](const auto& entry) { return !entry.second.expired(); });
}

Result<> Gateway::start_dns() {
  if (dns_) return {};
  auto dns = DnsServer::start(zone_, host_.dns_address);
  if (!dns) return fail(dns.error().code, "DNS {}; see --dns-listen", dns.error().message);
  dns_ = std::move(*dns);
  return {};
}

Result<Gateway::OpenPort*> Gateway::open_port(Served& served, const Address& address) {
  for (const std::unique_ptr<OpenPort>& port : served.ports) {
    if (port->listener->address() == address) return port.get();
  }
  if (!proxy_) {
    KEELSON_LET(proxy, Proxy::start());
    proxy_ = std::move(proxy);
  }
  auto port = std::make_unique<OpenPort>();
  KEELSON_LET(listener, proxy_->listen(address, port->pool));
  port->listener = std::move(listener);
  return served.ports.emplace_back(std::move(port)).get();
}

// A backend that stays keeps what the pool has learnt about it.
void Gateway::fill(OpenPort& port, const std::string& ns, const Routing::Port& wanted,
                   PoolLimits limits) {
  decltype(port.backends) kept;
  std::vector<std::shared_ptr<Backend>> backends;
  backends.reserve(wanted.targets.size());
  for (const Routing::Target& target : wanted.targets) {
    std::shared_ptr<Backend> backend = port.backends[target.replica];
    if (!backend || backend->addresses != target.addresses) {
      backend = std::make_shared<Backend>(Backend{.addresses = target.addresses});
      backends_.emplace(Key{ns, target.replica}, backend);
    }
    kept[target.replica] = backend;
    backends.push_back(std::move(backend));
  }
  port.backends = std::move(kept);
  port.pool->set(std::move(backends), limits);
}

}  // namespace keelson::service
