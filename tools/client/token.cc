// `keelson token create`, `list` and `revoke`.
#include "api/access/access.h"
#include "tools/client/actions.h"
#include "tools/client/output.h"

namespace keelson::cli {
namespace {

std::string token_field(const Json& token, std::string_view name) {
  return std::string(resource::text_of(resource::member(token, name)));
}

}  // namespace

Result<int> run_token_create(const TokenFlags& flags) {
  KEELSON_LET(connection, client::Connection::open(flags.target));
  KEELSON_LET(token, connection->post(std::string(access::tokens_path),
                                      {{"name", flags.name}, {"role", flags.role}}));
  if (flags.output == "json" || flags.output == "yaml") {
    print(to_document(token, flags.output));
    return 0;
  }
  const bool as_kubeconfig = flags.output == "kubeconfig" && token.contains("kubeconfig");
  if (!flags.output.empty() && !as_kubeconfig)
    note("The server has no --listen address, so here is the token alone.");
  print(as_kubeconfig ? token_field(token, "kubeconfig") : token_field(token, "token") + "\n");
  note(fmt::format("Created the {} token \"{}\". It cannot be shown again.", flags.role,
                   flags.name));
  return 0;
}

Result<int> run_token_list(const TokenFlags& flags) {
  KEELSON_LET(connection, client::Connection::open(flags.target));
  KEELSON_LET(reply, connection->call({.target = std::string(access::tokens_path)}));
  std::vector<Columns::Row> rows = {{"NAME", "ROLE", "CREATED"}};
  for (const Json& token : resource::member(reply, "tokens")) {
    std::string role = token_field(token, "role");
    if (token.contains("expires"))
      role += fmt::format(" (to join by {})", token_field(token, "expires"));
    rows.push_back({token_field(token, "name"), std::move(role), token_field(token, "created")});
  }
  print(flags.output.empty() ? Columns().format(std::move(rows))
                             : to_document(reply, flags.output));
  return 0;
}

Result<int> run_token_revoke(const TokenFlags& flags) {
  KEELSON_LET(connection, client::Connection::open(flags.target));
  KEELSON_TRY(connection->call(
      {.method = "DELETE",
       .target = fmt::format("{}/{}", access::tokens_path, net::percent_encode(flags.name))}));
  print(fmt::format("token/{} revoked\n", flags.name));
  return 0;
}

}  // namespace keelson::cli
