#include "api/access/issuer.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <absl/time/time.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "api/access/join.h"
#include "api/kubeconfig/kubeconfig.h"
#include "api/rest/api.h"

namespace keelson::access {
namespace {

using resource::Json;

constexpr std::chrono::seconds usual_join_ttl = std::chrono::days(1);
constexpr std::chrono::seconds longest_join_ttl = std::chrono::days(365);
constexpr std::size_t max_subject_bytes = 63;
// What `make_secret` gives. Anything shorter may be guessable.
constexpr std::size_t min_lasting_secret_bytes = 51;

Json token_json(const TokenInfo& info) {
  Json json = {{"name", info.caller.name},
               {"role", resource::role_name(info.caller.role)},
               {"created", info.created}};
  if (!info.caller.subject.empty()) json["subject"] = info.caller.subject;
  if (!info.expires.empty()) json["expires"] = info.expires;
  return json;
}

std::string token_time(Time time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ",
                          absl::FromUnixMicros(time.time_since_epoch().count()),
                          absl::UTCTimeZone());
}

// It becomes the name of an object.
bool is_subject(std::string_view name) {
  const auto is_plain = [](unsigned char c) {
    return absl::ascii_islower(c) || absl::ascii_isdigit(c);
  };
  const auto is_label = [&](absl::string_view label) {
    return !label.empty() && is_plain(label.front()) && is_plain(label.back()) &&
           std::ranges::all_of(label, [&](char c) { return c == '-' || is_plain(c); });
  };
  const std::vector<absl::string_view> labels =
      absl::StrSplit(absl::string_view(name.data(), name.size()), '.');
  return name.size() <= max_subject_bytes && std::ranges::all_of(labels, is_label);
}

}  // namespace

Issuer::Issuer(Tokens& tokens, const Clock& clock, Path admin_kubeconfig, std::string authority)
    : tokens_(tokens),
      clock_(clock),
      admin_kubeconfig_(std::move(admin_kubeconfig)),
      authority_(std::move(authority)) {}

Result<> Issuer::advertise(std::string url) {
  const std::lock_guard lock(mutex_);
  url_ = std::move(url);
  return refresh_admin_kubeconfig();
}

void Issuer::advertise_others(const std::vector<std::string>& urls) {
  const std::lock_guard lock(mutex_);
  other_urls_.insert(urls.begin(), urls.end());
  refresh_or_complain();
}

net::Response Issuer::answer(const net::Request& request, std::string_view body) {
  const std::lock_guard lock(mutex_);
  const std::vector<std::string> segments = request.segments();
  constexpr std::size_t collection_segments = 3;
  const bool whole = segments.size() == collection_segments;
  if (whole && request.method == "GET") {
    Json all = Json::array();
    for (const TokenInfo& info : tokens_.list()) all.push_back(token_json(info));
    return rest::json_response(200, {{"tokens", std::move(all)}});
  }
  if (whole && request.method == "POST") {
    const auto created = create(body);
    return created ? rest::json_response(201, *created) : rest::status_response(created.error());
  }
  if (segments.size() == collection_segments + 1 && request.method == "DELETE") {
    const Result<> revoked = revoke(segments.back());
    if (!revoked) return rest::status_response(revoked.error());
    return rest::json_response(200, {{"name", segments.back()}});
  }
  return rest::status_response({resource::Reason::method_not_allowed,
                                "tokens take GET and POST, and one token takes DELETE"});
}

resource::Reply<Json> Issuer::create(std::string_view body) {
  using resource::member;
  using resource::text_of;
  const Json wanted = Json::parse(body, nullptr, /*allow_exceptions=*/false);
  const auto role = resource::parse_role(text_of(member(wanted, "role")));
  if (!role) {
    return resource::refuse(
        resource::Reason::bad_request,
        R"(send {"name": NAME, "role": ROLE}, where ROLE is "admin", "view", "node" or "site")");
  }
  if (resource::is_narrow(*role)) return invite(*role, wanted);
  const TokenInfo info = made_now({std::string(text_of(member(wanted, "name"))), *role});
  KEELSON_LET(secret, tokens_.create(info));
  spdlog::info("created the {} token {}", resource::role_name(*role), info.caller.name);
  Json created = token_json(info);
  created["token"] = secret;
  if (!url_.empty()) created["kubeconfig"] = kubeconfig_for(info.caller.name, secret);
  return created;
}

resource::Reply<Json> Issuer::invite(resource::Role role, const Json& wanted) {
  const std::string_view kind = resource::role_name(role);
  const std::string subject(resource::text_of(resource::member(wanted, "name")));
  if (!is_subject(subject)) {
    return resource::refuse(
        resource::Reason::bad_request,
        fmt::format(
            "a {}'s name is up to {} lower-case letters, digits, '-' and '.', like a host name",
            kind, max_subject_bytes));
  }
  const Json& seconds = resource::member(wanted, "ttlSeconds");
  if (!seconds.is_null() &&
      (!seconds.is_number_unsigned() || seconds < 1 || seconds > longest_join_ttl.count())) {
    return resource::refuse(resource::Reason::bad_request,
                            "a join token lasts between one second and 365 days");
  }
  const auto ttl = seconds.is_null() ? usual_join_ttl : std::chrono::seconds(seconds.get<int>());
  TokenInfo info = made_now({fmt::format("{}@{}", subject, kind), role, subject});
  info.expires = token_time(std::chrono::ceil<std::chrono::seconds>(clock_.now() + ttl));
  KEELSON_LET(secret, tokens_.create(info));
  spdlog::info("created a join token for the {} {}", kind, subject);
  Json created = token_json(info);
  created["token"] = to_text(Credential{role, subject, authority_, secret});
  if (!url_.empty()) created["server"] = url_;
  if (!other_urls_.empty()) created["otherServers"] = other_urls_;
  return created;
}

net::Response Issuer::redeem(std::string_view join_secret, std::string_view lasting) {
  if (lasting.size() < min_lasting_secret_bytes) {
    return rest::status_response(
        {resource::Reason::bad_request, "the lasting secret must hold 256 random bits"});
  }
  const auto holder = tokens_.redeem(join_secret, lasting, token_time(clock_.now()));
  if (!holder) return rest::status_response(holder.error());
  spdlog::info("the {} {} has joined", resource::role_name(holder->role), holder->subject);
  return rest::json_response(
      200, {{"role", resource::role_name(holder->role)}, {"subject", holder->subject}});
}

Result<> Issuer::revoke(std::string_view name) {
  KEELSON_TRY(tokens_.revoke(name));
  spdlog::info("revoked the token {}", name);
  // The token is revoked whatever happens to the file, which the next start writes again.
  refresh_or_complain();
  return {};
}

void Issuer::refresh_or_complain() {
  if (const Result<> refreshed = refresh_admin_kubeconfig(); !refreshed) {
    spdlog::error("cannot write {}: {}", admin_kubeconfig_.string(), refreshed.error().message);
  }
}

Result<> Issuer::refresh_admin_kubeconfig() {
  if (url_.empty()) return {};
  std::string secret = kubeconfig::read(admin_kubeconfig_).value_or(kubeconfig::Context{}).token;
  std::optional<resource::Caller> holder = tokens_.find(secret);
  while (!holder || holder->role != resource::Role::admin) {
    const resource::Caller admin{unused_admin_name(), resource::Role::admin};
    const Result<std::string> fresh = tokens_.create(made_now(admin));
    // Another instance may have taken the name just now.
    if (!fresh && fresh.error().code == Code::already_exists) continue;
    KEELSON_TRY(fresh);
    holder = admin;
    secret = *fresh;
  }
  const Files files;
  const std::string text = kubeconfig_for(holder->name, secret);
  return files.read(admin_kubeconfig_) == text ? Result<>()
                                               : files.replace(admin_kubeconfig_, text);
}

// A kubeconfig that was moved elsewhere is still in use, so its token is not replaced.
std::string Issuer::unused_admin_name() const {
  std::set<std::string> taken;
  for (const TokenInfo& info : tokens_.list()) taken.insert(info.caller.name);
  std::string name = "admin";
  for (int number = 2; taken.contains(name); ++number) name = fmt::format("admin-{}", number);
  return name;
}

TokenInfo Issuer::made_now(resource::Caller caller) const {
  return {std::move(caller), token_time(clock_.now())};
}

std::string Issuer::kubeconfig_for(std::string user, std::string token) const {
  return kubeconfig::to_text({.server = url_,
                              .tls = {.ca_pem = authority_},
                              .user = std::move(user),
                              .token = std::move(token),
                              .other_servers = {other_urls_.begin(), other_urls_.end()}});
}

}  // namespace keelson::access
