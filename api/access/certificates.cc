#include "api/access/certificates.h"

#include <absl/strings/str_join.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/in.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <array>
#include <memory>
#include <utility>

namespace keelson::access {
namespace {

// A clock that reads earlier than this has not been set.
constexpr Time earliest_real_date{std::chrono::sys_days{std::chrono::year{2026} / 1 / 1}};

std::vector<std::string> names_of_this_machine() {
  std::array<char, NI_MAXHOST> text{};
  std::vector<std::string> names;
  if (gethostname(text.data(), text.size() - 1) == 0) names.emplace_back(text.data());
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return names;
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const sockaddr* address = entry->ifa_addr;
    if (address == nullptr) continue;
    const socklen_t size =
        address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
    if (getnameinfo(address, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) == 0) {
      names.emplace_back(text.data());
    }
  }
  return names;
}

Result<std::set<std::string>> names_to_cover(const std::vector<std::string>& given) {
  std::set<std::string> names = {"localhost", "127.0.0.1", "::1"};
  for (const std::string& name : given) {
    if (!is_wildcard(name)) {
      KEELSON_LET(checked, canonical_name(name));
      names.insert(checked);
      continue;
    }
    for (const std::string& own : names_of_this_machine()) {
      // This leaves out link-local addresses, whose "%eth0" no certificate can hold.
      if (const auto checked = canonical_name(own)) names.insert(*checked);
    }
  }
  return names;
}

// Without the date, a machine cannot tell when its clients will call a certificate expired.
Time expiry_for(Time now) {
  return now < earliest_real_date ? never_expires : now + certificate_lifetime;
}

bool is_fresh(Time expires, Time now) {
  const Time latest = expiry_for(now);
  return expires - now > renew_when_left && expires <= latest + renew_when_left;
}

}  // namespace

bool is_wildcard(const std::string& host) {
  const std::string name = canonical_name(host).value_or(host);
  return name.empty() || name == "0.0.0.0" || name == "::";
}

Result<Certificates> Certificates::open(const Path& directory, std::vector<std::string> names) {
  const Files files;
  const Path authority_file = directory / "ca.pem";
  if (!files.exists(authority_file)) {
    KEELSON_LET(made, make_authority_pair());
    KEELSON_TRY(files.replace(authority_file, made));
  }
  KEELSON_LET(pair, files.read(authority_file));
  const Result<std::string> certificate = certificate_of(pair);
  if (!certificate) {
    return fail(Code::corrupt,
                "{} is damaged: {}. Put a copy back, or delete it to make a new authority; every "
                "client then needs a new kubeconfig",
                authority_file.string(), certificate.error().message);
  }
  if (files.read(directory / "ca.crt").value_or("") != *certificate) {
    KEELSON_TRY(files.replace(directory / "ca.crt", *certificate));
  }
  Certificates certificates;
  certificates.directory_ = directory;
  certificates.names_ = std::move(names);
  certificates.authority_pair_ = std::move(pair);
  certificates.authority_certificate_ = *certificate;
  return certificates;
}

Result<> Certificates::renew(Time now) const {
  const Files files;
  KEELSON_LET(names, names_to_cover(names_));
  const Result<CertificateFacts> present =
      files.read(server_file()).and_then([&](const std::string& pair) {
        return inspect_server_pair(pair, authority_pair_);
      });
  if (present && present->names == names && is_fresh(present->expires, now)) return {};

  KEELSON_LET(pair, make_server_pair(authority_pair_, {names, expiry_for(now)}));
  KEELSON_TRY(files.replace(server_file(), pair));
  spdlog::info("issued a server certificate for {}", absl::StrJoin(names, ", "));
  return {};
}

}  // namespace keelson::access
