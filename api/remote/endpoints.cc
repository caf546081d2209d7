#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "api/remote/remote_kv.h"

namespace keelson::remote {
namespace {

constexpr std::string_view usual_client_port = "2379";

Result<net::Endpoint> parse_member(const std::string& scheme, std::string address, bool tls) {
  if (address.ends_with('/')) address.pop_back();
  const bool secure = scheme == "etcds" || scheme == "https" || (scheme == "etcd" && tls);
  if (scheme == "http" && tls) {
    return fail(Code::invalid_argument, "TLS files were given, but http:// asks for no TLS");
  }
  if (!secure && scheme != "etcd" && scheme != "http") {
    return fail(Code::invalid_argument, "it must begin with etcd:// or etcds://");
  }
  if (address.empty() || address.find_first_of("/@?# ") != std::string::npos) {
    return fail(Code::invalid_argument, "each member is HOST:PORT, with no user, path or query");
  }
  const bool has_port = address.find(':') != std::string::npos && !address.ends_with(']');
  return net::Endpoint::parse(fmt::format("{}://{}{}{}", secure ? "https" : "http", address,
                                          has_port ? "" : ":", has_port ? "" : usual_client_port));
}

}  // namespace

Result<std::vector<net::Endpoint>> parse_endpoints(std::string_view url, bool tls) {
  constexpr std::string_view separator = "://";
  std::vector<net::Endpoint> endpoints;
  std::string scheme;
  for (const absl::string_view part : absl::StrSplit(std::string(url), ',')) {
    std::string member(absl::StripAsciiWhitespace(part));
    if (const size_t end = member.find(separator); end != std::string::npos) {
      scheme = member.substr(0, end);
      member.erase(0, end + separator.size());
    }
    const Result<net::Endpoint> endpoint = parse_member(scheme, std::move(member), tls);
    // The text is not repeated, since it may hold a password.
    if (!endpoint) {
      return fail(Code::invalid_argument,
                  "cannot read the store's address: {}; write it as in "
                  "etcd://10.0.0.1:2379,10.0.0.2:2379,10.0.0.3:2379",
                  endpoint.error().message);
    }
    if (std::ranges::count(endpoints, *endpoint) == 0) endpoints.push_back(*endpoint);
  }
  return endpoints;
}

}  // namespace keelson::remote
