#include "controllers/service/routing.h"

#include <algorithm>
#include <set>

namespace keelson::service {
namespace {

bool is_local(const Replica& replica, const Host& host) {
  return replica.node.empty() || replica.node == host.node;
}

// Empty if this machine cannot get there: another's loopback address would lead to a stranger here.
// Nodes that all have loopback addresses share a machine.
std::optional<Address> address_of(const Replica& replica, const Host& host) {
  const std::optional<Address> address = Address::parse(replica.address);
  const bool is_misleading = address && address->is_loopback() && !is_local(replica, host) &&
                             !host.node_address.is_loopback();
  return is_misleading ? std::nullopt : address;
}

void add_target(Routing::Port& port, const Replica& replica, const Address& address,
                const Host& host) {
  std::vector<Address> addresses = {address};
  if (is_local(replica, host)) {
    // Its program may listen on either.
    const Address loopback = *Address::parse(loopback_host, address.port());
    if (loopback != address) addresses.push_back(loopback);
    std::erase_if(addresses, [&](const Address& one) { return port.address.covers(one); });
  }
  if (!addresses.empty()) port.targets.push_back({replica.name, std::move(addresses)});
}

}  // namespace

std::string dns_name(const Key& service) {
  std::string name = fmt::format("{}.{}.{}", service.name, service.ns, service_domain);
  // With a dot, it could pass for a replica of another Service.
  return service.name.find('.') == std::string::npos && is_dns_name(name) ? name : std::string();
}

std::optional<Address> proxy_address(const Service::Spec& spec, const Host& host, int port) {
  if (spec.address.empty()) return host.default_address.with_port(port);
  return Address::parse(spec.address, port);
}

Routing routing_for(const ServiceObject& service, const Host& host) {
  Routing routing{.limits = {service.spec.max_connections, service.spec.connect_timeout}};
  const std::string name = dns_name(service.metadata.key());
  if (name.empty()) return routing;

  std::map<std::string, size_t> proxied;
  for (const NamedPort& port : service.status.ports) {
    const std::optional<Address> address = proxy_address(service.spec, host, port.port);
    if (!address) continue;
    proxied[port.name] = routing.ports.size();
    routing.ports.push_back({*address, {}});
  }

  std::vector<Address> ready_addresses;
  std::set<std::string> seen;
  for (const Replica& replica : service.status.replicas) {
    const std::optional<Address> address = address_of(replica, host);
    if (!address) continue;
    const std::string own_name = fmt::format("{}.{}", replica.name, name);
    routing.names[own_name].addresses.push_back(*address);
    if (replica.ready) ++routing.ready_replicas;
    if (replica.ready && seen.insert(replica.address).second) ready_addresses.push_back(*address);

    for (const auto& [port, number] : replica.ports) {
      const Records::Server server{own_name, address->with_port(number)};
      routing.names[fmt::format("_{}._tcp.{}", port, own_name)].servers.push_back(server);
      if (!replica.ready) continue;
      routing.names[fmt::format("_{}._tcp.{}", port, name)].servers.push_back(server);
      if (const auto found = proxied.find(port); found != proxied.end()) {
        add_target(routing.ports[found->second], replica, server.address, host);
      }
    }
  }

  if (routing.ready_replicas == 0) return routing;
  // So that NAME:PORT leads to the proxy, on whichever machine it is asked.
  if (!routing.ports.empty()) {
    const Address& proxy = routing.ports.front().address;
    ready_addresses = {proxy.is_wildcard() ? host.node_address : proxy.with_port(0)};
  }
  routing.names[name].addresses = std::move(ready_addresses);
  return routing;
}

}  // namespace keelson::service
