// controllers/service/routing.h: what one machine is to serve for one Service, as a value.
#pragma once
#include <optional>
#include <string>
#include <vector>

#include "controllers/service/kind.h"
#include "controllers/service/pool.h"
#include "controllers/service/zone.h"

namespace keelson::service {

inline constexpr const char* service_domain = "keelson.internal";

// The machine that serves.
struct Host {
  std::string node;
  Address node_address;
  Address default_address;  // For the proxy.
  Address dns_address;
};

struct Routing {
  struct Target {
    std::string replica;
    std::vector<Address> addresses;
    bool operator==(const Target&) const = default;
  };
  struct Port {
    Address address;
    std::vector<Target> targets;
    bool operator==(const Port&) const = default;
  };

  std::vector<Port> ports;
  PoolLimits limits;
  Names names;
  int ready_replicas = 0;
  bool operator==(const Routing&) const = default;
};

// "web.default.keelson.internal". Empty if DNS cannot hold the Service's name as one label.
[[nodiscard]] std::string dns_name(const Key& service);
// Where its proxy listens for that port number. Empty if `spec.address` is no address.
[[nodiscard]] std::optional<Address> proxy_address(const Service::Spec& spec, const Host& host,
                                                   int port);
[[nodiscard]] Routing routing_for(const ServiceObject& service, const Host& host);

}  // namespace keelson::service
