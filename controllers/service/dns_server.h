// controllers/service/dns_server.h: serves a Zone over UDP and TCP, on a thread of its own.
#pragma once
#include <chrono>
#include <memory>

#include "controllers/service/zone.h"
#include "store/result.h"

namespace keelson::service {

struct DnsLimits {
  // One more closes the one that has been idle longest.
  size_t max_connections = 256;
  // For a TCP client to send a whole query and take its reply.
  std::chrono::milliseconds idle_timeout = std::chrono::seconds(10);
};

class DnsServer {
 public:
  // Port 0 is any free one. The zone must outlive the server.
  [[nodiscard]] static Result<std::unique_ptr<DnsServer>> start(const Zone& zone, Address address,
                                                                DnsLimits limits = {});
  virtual ~DnsServer() = default;

  [[nodiscard]] virtual const Address& address() const = 0;
};

}  // namespace keelson::service
