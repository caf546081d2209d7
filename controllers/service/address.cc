#include "controllers/service/address.h"

#include <arpa/inet.h>

#include <array>

namespace keelson::service {

std::optional<Address> Address::parse(const std::string& host, int port) {
  Address address;
  if (in_addr v4{}; ::inet_pton(AF_INET, host.c_str(), &v4) == 1) {
    address.storage_.v4 = {.sin_family = AF_INET, .sin_addr = v4};
  } else if (in6_addr v6{}; ::inet_pton(AF_INET6, host.c_str(), &v6) == 1) {
    address.storage_.v6 = {.sin6_family = AF_INET6, .sin6_addr = v6};
  } else {
    return std::nullopt;
  }
  return address.with_port(port);
}

socklen_t Address::size() const {
  return family() == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
}

int Address::port() const {
  return ntohs(family() == AF_INET ? storage_.v4.sin_port : storage_.v6.sin6_port);
}

std::string_view Address::host_bytes() const {
  if (family() == AF_INET) {
    return {reinterpret_cast<const char*>(&storage_.v4.sin_addr), sizeof(in_addr)};
  }
  return {reinterpret_cast<const char*>(&storage_.v6.sin6_addr), sizeof(in6_addr)};
}

net::Endpoint Address::endpoint() const {
  const std::string_view bytes = host_bytes();
  std::array<char, INET6_ADDRSTRLEN> host{};
  ::inet_ntop(family(), &bytes.front(), host.data(), host.size());
  return {.host = host.data(), .port = static_cast<uint16_t>(port())};
}

Address Address::with_port(int port) const {
  Address other = *this;
  (family() == AF_INET ? other.storage_.v4.sin_port : other.storage_.v6.sin6_port) =
      htons(static_cast<uint16_t>(port));
  return other;
}

bool Address::is_loopback() const {
  if (family() == AF_INET) return host_bytes().front() == IN_LOOPBACKNET;
  return IN6_IS_ADDR_LOOPBACK(&storage_.v6.sin6_addr);
}

bool Address::is_wildcard() const {
  return host_bytes().find_first_not_of('\0') == std::string_view::npos;
}

bool Address::covers(const Address& other) const {
  return port() == other.port() && (is_wildcard() || host_bytes() == other.host_bytes());
}

bool Address::operator==(const Address& other) const {
  return port() == other.port() && host_bytes() == other.host_bytes();
}

}  // namespace keelson::service
