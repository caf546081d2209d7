#include "api/kubeconfig/kubeconfig.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>

#include "api/resource/object.h"
#include "api/yaml/yaml.h"

namespace keelson::kubeconfig {
namespace {

using resource::member;
using resource::text_of;
using yaml::Json;

constexpr std::string_view servers_extension = "keelson.dev/instances";

std::string text_field(const Json& section, std::string_view name) {
  return std::string(text_of(member(section, name)));
}

// The `what` of the entry with this name in the list of `what`s.
Result<Json> named(const Json& config, const std::string& what, std::string_view name) {
  for (const Json& entry : member(config, what + "s")) {
    if (text_of(member(entry, "name")) == name) return member(entry, what);
  }
  return fail(Code::not_found, "it has no {} named \"{}\"", what, name);
}

// PEM comes in base64 under NAME-data, or in a file under NAME.
Result<std::string> read_pem(const Json& section, const std::string& name, const Path& folder) {
  if (const std::string data = text_field(section, name + "-data"); !data.empty()) {
    std::string pem;
    if (absl::Base64Unescape(data, &pem)) return pem;
    return fail(Code::invalid_argument, "{}-data is not base64", name);
  }
  const std::string file = text_field(section, name);
  return file.empty() ? std::string() : Files().read(folder / file);
}

Result<std::string> read_token(const Json& user, const Path& folder) {
  const std::string file = text_field(user, "tokenFile");
  if (file.empty()) return text_field(user, "token");
  KEELSON_LET(token, Files().read(folder / file));
  absl::StripAsciiWhitespace(&token);
  return token;
}

std::vector<std::string> read_other_servers(const Json& cluster) {
  std::vector<std::string> servers;
  const Json extension = named(cluster, "extension", servers_extension).value_or(Json());
  for (const Json& server : member(extension, "servers")) {
    if (server != member(cluster, "server")) servers.emplace_back(text_of(server));
  }
  return servers;
}

Result<Context> read_context(const Json& config, std::string_view name, const Path& folder) {
  if (name.empty()) name = text_of(member(config, "current-context"));
  if (name.empty())
    return fail(Code::not_found, "it has no current-context; choose one with --context");
  KEELSON_LET(context, named(config, "context", name));
  KEELSON_LET(cluster, named(config, "cluster", text_of(member(context, "cluster"))));
  KEELSON_LET(user, named(config, "user", text_of(member(context, "user"))));
  if (!member(user, "exec").is_null() || !member(user, "auth-provider").is_null()) {
    return fail(Code::unsupported,
                "its user needs a credential plugin; use a token from `keelson token create`");
  }
  KEELSON_LET(authority, read_pem(cluster, "certificate-authority", folder));
  KEELSON_LET(certificate, read_pem(user, "client-certificate", folder));
  KEELSON_LET(key, read_pem(user, "client-key", folder));
  KEELSON_LET(token, read_token(user, folder));
  return Context{
      .server = text_field(cluster, "server"),
      .tls = {.ca_pem = authority,
              .cert_pem = certificate,
              .key_pem = key,
              .server_name = text_field(cluster, "tls-server-name"),
              .insecure_skip_verify = member(cluster, "insecure-skip-tls-verify") == true},
      .user = text_field(context, "user"),
      .token = token,
      .ns = text_field(context, "namespace"),
      .other_servers = read_other_servers(cluster)};
}

}  // namespace

Result<Context> read(const Path& file, std::string_view context) {
  KEELSON_LET(text, Files().read(file));
  return yaml::parse_one(text)
      .and_then(
          [&](const Json& config) { return read_context(config, context, file.parent_path()); })
      .map_error([&](Error error) {
        error.message = fmt::format("kubeconfig {}: {}", file.string(), error.message);
        return error;
      });
}

std::string to_text(const Context& context) {
  const auto only = [](const std::string& name, const char* what, const Json& body) {
    return Json::array({Json{{"name", name}, {what, body}}});
  };
  Json cluster = {{"server", context.server},
                  {"certificate-authority-data", absl::Base64Escape(context.tls.ca_pem)}};
  if (!context.other_servers.empty()) {
    cluster["extensions"] =
        only(std::string(servers_extension), "extension", {{"servers", context.other_servers}});
  }
  return yaml::emit(
      {{"apiVersion", "v1"},
       {"kind", "Config"},
       {"clusters", only("keelson", "cluster", cluster)},
       {"users", only(context.user, "user", {{"token", context.token}})},
       {"contexts", only("keelson", "context", {{"cluster", "keelson"}, {"user", context.user}})},
       {"current-context", "keelson"}});
}

}  // namespace keelson::kubeconfig
