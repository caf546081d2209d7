// api/net/endpoint.h: where a server listens or a client connects.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "store/result.h"

namespace keelson::net {

// A TCP host and port, or the path of a Unix socket.
struct Endpoint {
  std::string host;        // A name or an address, without brackets.
  std::uint16_t port = 0;  // To a listener, 0 means any free port.
  std::string unix_path;   // Its directory may be of any length. If set, host and port are unused.
  bool tls = false;

  // Reads http://HOST[:PORT], https://HOST[:PORT], unix://PATH or unixs://PATH.
  [[nodiscard]] static Result<Endpoint> parse(std::string_view url);

  [[nodiscard]] bool is_unix() const { return !unix_path.empty(); }
  // HOST:PORT, as in a Host header.
  [[nodiscard]] std::string authority() const;
  // The form that `parse` reads.
  [[nodiscard]] std::string url() const;

  friend bool operator==(const Endpoint&, const Endpoint&) = default;
};

}  // namespace keelson::net
