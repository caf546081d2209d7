#include "api/resource/caller.h"

namespace keelson::resource {

std::string_view role_name(Role role) {
  if (is_narrow(role)) return role == Role::node ? "node" : "site";
  return role == Role::admin ? "admin" : "view";
}

std::optional<Role> parse_role(std::string_view name) {
  for (const Role role : {Role::view, Role::admin, Role::node, Role::site}) {
    if (name == role_name(role)) return role;
  }
  return std::nullopt;
}

bool is_read(std::string_view verb) { return verb == "get" || verb == "list" || verb == "watch"; }

bool is_allowed(const Caller& caller, const Action& action) {
  if (caller.role != Role::view) return caller.role == Role::admin;
  const bool reaches_secrets = (action.group.empty() || action.group == "*") &&
                               (action.plural == "secrets" || action.plural == "*");
  const std::string_view part = action.subresource;
  const bool open_part = part.empty() || part == "status" || part == "scale" || part == "log";
  return is_read(action.verb) && open_part && !reaches_secrets;
}

Reply<> authorize(const Caller& caller, const Action& action) {
  if (is_allowed(caller, action)) return {};
  const Ref ref{{std::string(action.group), {}, std::string(action.plural)},
                std::string(action.ns),
                std::string(action.name)};
  const std::string scope = action.ns.empty() ? "at the cluster scope"
                                              : fmt::format(R"(in the namespace "{}")", action.ns);
  return forbidden(
      ref,
      fmt::format(R"(User "{}" cannot {} resource "{}{}{}" in API group "{}" {}: )"
                  "that needs the role admin",
                  caller.name, action.verb, action.plural, action.subresource.empty() ? "" : "/",
                  action.subresource, action.group, scope));
}

}  // namespace keelson::resource
