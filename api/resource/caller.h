// api/resource/caller.h: who is asking, and what each role may do.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "api/resource/status.h"

namespace keelson::resource {

enum class Role {
  view,   // gets, lists and watches everything but Secrets
  admin,  // does anything
  // The narrow roles. By the rules here they may do nothing: see `Access::serve_role`.
  node,  // an agent
  site,  // an edge site
};

struct Caller {
  std::string name;
  Role role = Role::view;
  std::string subject = {};  // of a narrow role: the Node or Location that it speaks for
};

[[nodiscard]] inline bool is_narrow(Role role) { return role == Role::node || role == Role::site; }

[[nodiscard]] std::string_view role_name(Role role);
[[nodiscard]] std::optional<Role> parse_role(std::string_view name);

// A request, in the terms of a Kubernetes access review. "*" stands for all.
struct Action {
  std::string_view verb;  // get, list, watch, create, update, patch, delete, deletecollection
  std::string_view group;
  std::string_view plural;
  std::string_view subresource = {};
  std::string_view ns = {};
  std::string_view name = {};
};

[[nodiscard]] bool is_read(std::string_view verb);

// The one rule that every route and the in-process Client obey. Of the subresources, `view` may
// read only status, scale and log.
[[nodiscard]] bool is_allowed(const Caller& caller, const Action& action);
// The same, with a refusal that says why.
[[nodiscard]] Reply<> authorize(const Caller& caller, const Action& action);

}  // namespace keelson::resource
