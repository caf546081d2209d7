#include "api/access/issuer.h"

#include <absl/time/time.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "api/kubeconfig/kubeconfig.h"
#include "api/rest/api.h"

namespace keelson::access {
namespace {

using resource::Json;

Json token_json(const TokenInfo& info) {
  return {{"name", info.caller.name},
          {"role", resource::role_name(info.caller.role)},
          {"created", info.created}};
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
        R"(send {"name": NAME, "role": ROLE}, where ROLE is "admin" or "view")");
  }
  const TokenInfo info = made_now({std::string(text_of(member(wanted, "name"))), *role});
  KEELSON_LET(secret, tokens_.create(info));
  spdlog::info("created the {} token {}", resource::role_name(*role), info.caller.name);
  Json created = token_json(info);
  created["token"] = secret;
  if (!url_.empty()) created["kubeconfig"] = kubeconfig_for(info.caller.name, secret);
  return created;
}

Result<> Issuer::revoke(std::string_view name) {
  KEELSON_TRY(tokens_.revoke(name));
  spdlog::info("revoked the token {}", name);
  // The token is revoked whatever happens to the file, which the next start writes again.
  if (const Result<> refreshed = refresh_admin_kubeconfig(); !refreshed) {
    spdlog::error("cannot write {}: {}", admin_kubeconfig_.string(), refreshed.error().message);
  }
  return {};
}

Result<> Issuer::refresh_admin_kubeconfig() {
  if (url_.empty()) return {};
  std::string secret = kubeconfig::read(admin_kubeconfig_).value_or(kubeconfig::Context{}).token;
  std::optional<resource::Caller> holder = tokens_.find(secret);
  if (!holder || holder->role != resource::Role::admin) {
    holder = {unused_admin_name(), resource::Role::admin};
    KEELSON_LET(fresh, tokens_.create(made_now(*holder)));
    secret = fresh;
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
  const absl::Time now = absl::FromUnixMicros(clock_.now().time_since_epoch().count());
  return {std::move(caller), absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", now, absl::UTCTimeZone())};
}

std::string Issuer::kubeconfig_for(std::string user, std::string token) const {
  return kubeconfig::to_text({.server = url_,
                              .tls = {.ca_pem = authority_},
                              .user = std::move(user),
                              .token = std::move(token)});
}

}  // namespace keelson::access
