// controllers/service/address.h: an IP address and port, in the form that the kernel takes.
#pragma once
#include <netinet/in.h>
#include <sys/socket.h>

#include <optional>
#include <string>
#include <string_view>

#include "api/net/endpoint.h"

namespace keelson::service {

class Address {
 public:
  // Empty unless `host` is an IPv4 or IPv6 address. It never asks a resolver.
  [[nodiscard]] static std::optional<Address> parse(const std::string& host, int port = 0);

  [[nodiscard]] const sockaddr* get() const { return &storage_.any; }
  [[nodiscard]] socklen_t size() const;
  [[nodiscard]] int family() const { return storage_.any.sa_family; }
  [[nodiscard]] int port() const;
  [[nodiscard]] std::string_view host_bytes() const;  // 4 or 16.
  [[nodiscard]] net::Endpoint endpoint() const;

  [[nodiscard]] Address with_port(int port) const;

  [[nodiscard]] bool is_loopback() const;
  [[nodiscard]] bool is_wildcard() const;
  // Whether a listener on this address would get what is sent to `other` on the same machine.
  [[nodiscard]] bool covers(const Address& other) const;

  bool operator==(const Address& other) const;

 private:
  union {
    sockaddr_in6 v6;
    sockaddr_in v4;
    sockaddr any;
  } storage_{};
};

inline constexpr const char* loopback_host = "127.0.0.1";

}  // namespace keelson::service
