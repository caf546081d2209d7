#include "tools/etcd/config.h"

#include <absl/strings/numbers.h>
#include <absl/time/time.h>
#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <set>

#include "api/auth/passwords.h"

namespace keelson::cli {
namespace {

using std::chrono::seconds;

constexpr uint64_t default_quota_bytes = uint64_t{2} << 30;
constexpr int64_t most_int = std::numeric_limits<int32_t>::max();
constexpr int64_t most_int64 = std::numeric_limits<int64_t>::max();
constexpr int64_t most_hours = 24 * 365 * 100;

tl::unexpected<Error> bad_value(const EtcdFlags& flags, std::string_view name,
                                std::string_view wanted) {
  return fail(Code::invalid_argument, "--{} is {:?}; use {}", name, flags[name], wanted);
}

Result<int64_t> number(const EtcdFlags& flags, std::string_view name, int64_t least, int64_t most) {
  int64_t value = 0;
  if (absl::SimpleAtoi(flags[name], &value) && value >= least && value <= most) return value;
  return bad_value(flags, name, fmt::format("a whole number from {} to {}", least, most));
}

std::optional<std::chrono::nanoseconds> parse_duration(const std::string& text) {
  absl::Duration value;
  if (!absl::ParseDuration(text, &value) || value < absl::ZeroDuration() ||
      value > absl::Hours(most_hours)) {
    return std::nullopt;
  }
  return absl::ToChronoNanoseconds(value);
}

Result<std::chrono::nanoseconds> duration(const EtcdFlags& flags, std::string_view name) {
  if (const auto value = parse_duration(flags[name])) return *value;
  return bad_value(flags, name, "a duration such as 90s, 10m or 24h");
}

// The index of the flag's value among `choices`.
Result<size_t> choice(const EtcdFlags& flags, std::string_view name,
                      const std::vector<std::string_view>& choices) {
  const auto found = std::ranges::find(choices, flags[name]);
  if (found != choices.end()) return static_cast<size_t>(found - choices.begin());
  return bad_value(flags, name, fmt::to_string(fmt::join(choices, " or ")));
}

Result<Retention> read_retention(const EtcdFlags& flags) {
  constexpr std::string_view name = "auto-compaction-retention";
  KEELSON_LET(mode, choice(flags, "auto-compaction-mode", {"periodic", "revision"}));
  if (mode == 1) {
    KEELSON_LET(revisions, number(flags, name, 0, most_int64));
    return Retention{.revisions = revisions};
  }
  if (const Result<int64_t> hours = number(flags, name, 0, most_hours)) {
    return Retention{.age = std::chrono::hours(*hours)};
  }
  KEELSON_LET(age, duration(flags, name));
  return Retention{.age = std::chrono::ceil<seconds>(age)};
}

Result<StoreOptions> read_store(const EtcdFlags& flags) {
  StoreOptions store;
  store.directory = flags["data-dir"].empty() ? flags["name"] + ".etcd" : flags["data-dir"];
  store.count_from_one = true;
  KEELSON_LET(numbering, choice(flags, "revisions", {"runs", "dense"}));
  store.dense = numbering == 1;
  KEELSON_LET(retention, read_retention(flags));
  store.retention = retention;
  KEELSON_LET(quota, number(flags, "quota-backend-bytes", -most_int64, most_int64));
  store.quota_bytes = quota == 0 ? default_quota_bytes : std::max<int64_t>(quota, 0);
  return store;
}

Result<ArchiveOptions> read_archive(const EtcdFlags& flags) {
  KEELSON_LET(retention, duration(flags, "archive-retention"));
  KEELSON_LET(interval, duration(flags, "archive-snapshot-interval"));
  return ArchiveOptions{.directory = flags["archive"],
                        .retention = std::chrono::ceil<seconds>(retention),
                        .snapshot_interval = std::chrono::ceil<seconds>(interval)};
}

// Clients never look inside a token, so a server that would sign its own can give opaque ones.
Result<> read_token_kind(const EtcdFlags& flags, auth::AuthOptions& auth) {
  const std::vector<std::string> parts = flags.list("auth-token");
  if (parts.empty() || parts[0] == "simple") return {};
  if (parts[0] != "jwt") return bad_value(flags, "auth-token", "simple or jwt");
  bool signs = false;
  for (const std::string& part : parts) {
    signs = signs || part.starts_with("priv-key=");
    if (!part.starts_with("ttl=")) continue;
    const auto ttl = parse_duration(part.substr(part.find('=') + 1));
    if (!ttl) return bad_value(flags, "auth-token", "a ttl such as 10m");
    auth.token_ttl = std::chrono::ceil<seconds>(*ttl);
  }
  if (signs) return {};
  return fail(Code::unsupported,
              "--auth-token=jwt without priv-key is not supported: tokens that were signed "
              "elsewhere are not accepted; use passwords or client certificates");
}

Result<auth::AuthOptions> read_auth(const EtcdFlags& flags) {
  KEELSON_LET(cost, number(flags, "bcrypt-cost", auth::min_bcrypt_cost, auth::max_bcrypt_cost));
  KEELSON_LET(ttl, number(flags, "auth-token-ttl", 0, most_int));
  auth::AuthOptions auth{.bcrypt_cost = static_cast<int>(cost),
                         .token_ttl = seconds(ttl),
                         .certificate_login = flags.is_on("client-cert-auth")};
  KEELSON_TRY(read_token_kind(flags, auth));
  if (auth.token_ttl == seconds(0)) auth.token_ttl = auth::AuthOptions().token_ttl;
  return auth;
}

Result<etcd::ServiceOptions> read_service(const EtcdFlags& flags) {
  etcd::ServiceOptions service{.name = flags["name"],
                               .client_urls = flags.list("advertise-client-urls"),
                               .peer_urls = flags.list("initial-advertise-peer-urls"),
                               .gateway = flags.is_on("enable-grpc-gateway"),
                               .allowed_origins = flags.list("cors"),
                               .allowed_hosts = flags.list("host-whitelist")};
  KEELSON_LET(request_bytes, number(flags, "max-request-bytes", 1, most_int64));
  service.max_request_bytes = std::min<size_t>(request_bytes, max_txn_bytes);
  KEELSON_LET(ops, number(flags, "max-txn-ops", 1, most_int));
  service.max_txn_ops = static_cast<int>(ops);
  KEELSON_LET(interval, duration(flags, "watch-progress-notify-interval"));
  if (interval.count() > 0) {
    service.progress_interval =
        std::max<std::chrono::nanoseconds>(interval, std::chrono::milliseconds(100));
  }
  KEELSON_LET(detail, choice(flags, "metrics", {"basic", "extensive"}));
  service.time_calls = detail == 1;
  return service;
}

Result<net::ServerLimits> read_limits(const EtcdFlags& flags) {
  net::ServerLimits limits;
  KEELSON_LET(streams,
              number(flags, "max-concurrent-streams", 0, std::numeric_limits<uint32_t>::max()));
  if (streams > 0) limits.max_streams = static_cast<uint32_t>(std::min(streams, most_int));
  KEELSON_LET(connections, number(flags, "max-connections", 1, most_int));
  limits.max_connections = static_cast<size_t>(connections);
  return limits;
}

Result<net::TlsServerOptions> read_tls(const EtcdFlags& flags) {
  KEELSON_LET(oldest, choice(flags, "tls-min-version", {"TLS1.2", "TLS1.3"}));
  KEELSON_LET(newest, choice(flags, "tls-max-version", {"TLS1.2", "TLS1.3"}));
  if (oldest > newest) return bad_value(flags, "tls-max-version", "at least --tls-min-version");
  const bool verifies = !flags["trusted-ca-file"].empty();
  if (!verifies && (flags.is_on("client-cert-auth") || !flags["client-crl-file"].empty())) {
    return fail(Code::invalid_argument,
                "--client-cert-auth and --client-crl-file need --trusted-ca-file");
  }
  const auto version = [](size_t index) {
    return index == 0 ? net::TlsVersion::v1_2 : net::TlsVersion::v1_3;
  };
  return net::TlsServerOptions{.cert_file = flags["cert-file"],
                               .key_file = flags["key-file"],
                               .client_certificates = verifies ? net::ClientCertificates::required
                                                               : net::ClientCertificates::ignored,
                               .client_ca_file = flags["trusted-ca-file"],
                               .client_crl_file = flags["client-crl-file"],
                               .min_version = version(oldest),
                               .max_version = version(newest),
                               .cipher_suites = flags.list("cipher-suites")};
}

Result<std::vector<net::Endpoint>> read_endpoints(const EtcdFlags& flags, std::string_view name) {
  std::vector<net::Endpoint> endpoints;
  for (const std::string& url : flags.list(name)) {
    Result<net::Endpoint> endpoint = net::Endpoint::parse(url);
    if (!endpoint) return fail(Code::invalid_argument, "--{}: {}", name, endpoint.error().message);
    if (endpoint->tls && (flags["cert-file"].empty() || flags["key-file"].empty())) {
      return fail(Code::invalid_argument, "--{} has {}, which needs --cert-file and --key-file",
                  name, url);
    }
    if (std::ranges::count(endpoints, *endpoint) == 0) endpoints.push_back(std::move(*endpoint));
  }
  return endpoints;
}

Result<> check_one_member(const EtcdFlags& flags) {
  std::set<std::string> members;
  for (const std::string& each : flags.list("initial-cluster")) {
    members.insert(each.substr(0, each.find('=')));
  }
  if (members.size() <= 1) return {};
  return fail(Code::unsupported,
              "--initial-cluster names {} members, but Keelson is one node; for several machines, "
              "run an etcd cluster and use `keelson serve --store etcd://...`",
              members.size());
}

}  // namespace

Result<EtcdConfig> configure_etcd(const EtcdFlags& flags) {
  KEELSON_TRY(check_one_member(flags));
  KEELSON_LET(store, read_store(flags));
  KEELSON_LET(archive, read_archive(flags));
  KEELSON_LET(auth, read_auth(flags));
  KEELSON_LET(service, read_service(flags));
  KEELSON_LET(limits, read_limits(flags));
  KEELSON_LET(tls, read_tls(flags));
  KEELSON_LET(client, read_endpoints(flags, "listen-client-urls"));
  KEELSON_LET(http, read_endpoints(flags, "listen-client-http-urls"));
  KEELSON_LET(metrics, read_endpoints(flags, "listen-metrics-urls"));
  return EtcdConfig{store, {archive}, auth, service, limits, tls, client, http, metrics};
}

}  // namespace keelson::cli
