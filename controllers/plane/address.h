// controllers/plane/address.h: reads the addresses in a control plane's options.
#pragma once
#include <string>

#include "api/net/endpoint.h"

namespace keelson::plane {

// "HOST:PORT", as an endpoint with TLS. `use` completes "cannot ... 'ADDRESS'" in the error.
[[nodiscard]] inline Result<net::Endpoint> parse_address(const std::string& address,
                                                         std::string_view use) {
  auto endpoint = net::Endpoint::parse("https://" + address);
  const size_t colon = address.rfind(':');
  const bool has_port = colon != std::string::npos && address.find(']', colon) == std::string::npos;
  if (endpoint && has_port && address.find('/') == std::string::npos) return endpoint;
  return fail(Code::invalid_argument, "cannot {} '{}': give HOST:PORT, as in 127.0.0.1:7443", use,
              address);
}

}  // namespace keelson::plane
