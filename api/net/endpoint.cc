#include "api/net/endpoint.h"

#include <boost/url/parse.hpp>
#include <boost/url/url_view.hpp>

namespace keelson::net {

Result<Endpoint> Endpoint::parse(std::string_view url) {
  const auto refuse = [url](std::string_view why) {
    return fail(Code::invalid_argument,
                "the address \"{}\" {}; write http://HOST:PORT, https://HOST:PORT or unix://PATH",
                url, why);
  };
  // A socket's path is taken as it stands, so that it needs no escapes.
  for (const std::string_view scheme : {"unix://", "unixs://"}) {
    if (!url.starts_with(scheme)) continue;
    if (url == scheme) return refuse("has no path");
    return Endpoint{.unix_path = std::string(url.substr(scheme.size())), .tls = scheme[4] == 's'};
  }
  const auto parsed = boost::urls::parse_uri(url);
  if (!parsed) return refuse("is not a URL");
  const bool tls = parsed->scheme_id() == boost::urls::scheme::https;
  if (!tls && parsed->scheme_id() != boost::urls::scheme::http)
    return refuse("has no known scheme");
  if (parsed->encoded_host().empty()) return refuse("has no host");
  if (parsed->has_userinfo() || parsed->encoded_path().size() > 1 || parsed->has_query()) {
    return refuse("has more than a host and a port");
  }
  Endpoint endpoint{.host = parsed->host_address(), .tls = tls};
  if (parsed->has_port()) {
    endpoint.port = parsed->port_number();
    if (std::to_string(endpoint.port) != parsed->port()) return refuse("has no valid port");
  } else {
    endpoint.port = tls ? 443 : 80;
  }
  return endpoint;
}

std::string Endpoint::authority() const {
  if (is_unix()) return "localhost";
  const bool ipv6 = host.find(':') != std::string::npos;
  return ipv6 ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

std::string Endpoint::url() const {
  return fmt::format("{}{}://{}", is_unix() ? "unix" : "http", tls ? "s" : "",
                     is_unix() ? unix_path : authority());
}

}  // namespace keelson::net
