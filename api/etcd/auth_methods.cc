// The Auth service.
#include <absl/strings/escaping.h>

#include "api/auth/auth.h"
#include "api/etcd/method.h"
#include "api/proto/auth.pb.h"

namespace keelson::etcd {
namespace {

using auth::Accounts;
using auth::Auth;
using auth::Caller;
using auth::Edit;

// A request carries a password, or a hash of one in base64.
template <typename Request>
Result<std::string> password_hash(const Auth& auth, const Request& request) {
  if (request.hashedpassword().empty()) return auth.hash(request.password());
  std::string hash;
  if (absl::Base64Unescape(request.hashedpassword(), &hash) && hash.starts_with("$2")) return hash;
  return fail(Code::invalid_argument, "hashedPassword is not a bcrypt hash in base64");
}

Result<pb::HeaderResponse> add_user(Auth& auth, const Caller& caller,
                                    const pb::AuthUserAddRequest& request) {
  std::optional<std::string> hash;
  if (!request.options().no_password()) {
    KEELSON_LET(made, password_hash(auth, request));
    hash = std::move(made);
  }
  KEELSON_TRY(
      auth.edit(caller, [&](const Accounts& all) { return all.add_user(request.name(), hash); }));
  return pb::HeaderResponse();
}

Result<pb::HeaderResponse> change_password(Auth& auth, const Caller& caller,
                                           const pb::AuthUserChangePasswordRequest& request) {
  // As in etcd, changing to no password locks the user out, and does not let everyone in.
  const bool is_empty = request.password().empty() && request.hashedpassword().empty();
  KEELSON_LET(hash, is_empty ? Result<std::string>() : password_hash(auth, request));
  KEELSON_TRY(auth.edit(
      caller, [&](const Accounts& all) { return all.change_password(request.name(), hash); }));
  return pb::HeaderResponse();
}

Result<pb::AuthenticateResponse> authenticate(Auth& auth, const Caller& /*caller*/,
                                              const pb::AuthenticateRequest& request) {
  KEELSON_LET(token, auth.log_in(request.name(), request.password()));
  pb::AuthenticateResponse reply;
  reply.set_token(std::move(token));
  return reply;
}

Result<pb::AuthStatusResponse> auth_status(Auth& auth, const Caller& /*caller*/,
                                           const pb::EmptyRequest& /*request*/) {
  return auth.read([](const Accounts& all) {
    pb::AuthStatusResponse reply;
    reply.set_enabled(all.enabled());
    reply.set_authrevision(all.revision());
    return reply;
  });
}

Result<pb::AuthUserGetResponse> get_user(Auth& auth, const Caller& caller,
                                         const pb::AuthUserGetRequest& request) {
  if (request.name() != caller.name && !auth.may_administer(caller)) return denied();
  KEELSON_LET(user, auth.read([&](const Accounts& all) { return all.user(request.name()); }));
  pb::AuthUserGetResponse reply;
  *reply.mutable_roles() = user.roles();
  return reply;
}

Result<pb::AuthRoleGetResponse> get_role(Auth& auth, const Caller& caller,
                                         const pb::AuthRoleGetRequest& request) {
  const bool holds_it =
      auth.read([&](const Accounts& all) { return all.has_role(caller.name, request.role()); });
  if (!holds_it && !auth.may_administer(caller)) return denied();
  KEELSON_LET(role, auth.read([&](const Accounts& all) { return all.role(request.role()); }));
  pb::AuthRoleGetResponse reply;
  *reply.mutable_perm() = role.keypermission();
  return reply;
}

Result<pb::AuthUserListResponse> list_users(Auth& auth, const Caller& /*caller*/,
                                            const pb::EmptyRequest& /*request*/) {
  pb::AuthUserListResponse reply;
  for (std::string& name : auth.read(std::mem_fn(&Accounts::user_names))) {
    reply.add_users(std::move(name));
  }
  return reply;
}

Result<pb::AuthRoleListResponse> list_roles(Auth& auth, const Caller& /*caller*/,
                                            const pb::EmptyRequest& /*request*/) {
  pb::AuthRoleListResponse reply;
  for (std::string& name : auth.read(std::mem_fn(&Accounts::role_names))) {
    reply.add_roles(std::move(name));
  }
  return reply;
}

Edit grant_permission(const Accounts& all, const pb::AuthRoleGrantPermissionRequest& request) {
  if (!request.has_perm()) return fail(Code::invalid_argument, "etcdserver: permission not given");
  return all.grant(request.name(), request.perm());
}

struct AuthMethods {
  Methods& methods;
  Core& core;
  Auth* auth;

  template <typename Request, typename Reply>
  void add(const std::string& name, const std::string& route, Access access,
           std::function<Result<Reply>(Auth&, const Caller&, const Request&)> work) {
    methods.slow<Request>(
        "etcdserverpb.Auth/" + name, "auth/" + route, access,
        access == Access::anyone ? core.logins : core.upkeep,
        [auth = auth, work](Core&, const Caller& caller, const Request& request) -> Result<Reply> {
          if (auth != nullptr) return work(*auth, caller, request);
          return fail(Code::unsupported,
                      "this server has no etcd users; get a token with `keelson token`");
        });
  }

  template <typename Request>
  void edit(const std::string& name, const std::string& route,
            Edit (*plan)(const Accounts&, const Request&)) {
    add<Request, pb::HeaderResponse>(
        name, route, Access::admin, [plan](Auth& on, const Caller& caller, const Request& request) {
          return on.edit(caller, [&](const Accounts& all) { return plan(all, request); }).map([] {
            return pb::HeaderResponse();
          });
        });
  }
};

}  // namespace

void add_auth_methods(Methods& methods, Core& core, Auth* auth) {
  AuthMethods table{methods, core, auth};
  table.add("Authenticate", "authenticate", Access::anyone, std::function(authenticate));
  table.add("AuthStatus", "status", Access::admin, std::function(auth_status));
  table.add("UserAdd", "user/add", Access::admin, std::function(add_user));
  table.add("UserChangePassword", "user/changepw", Access::admin, std::function(change_password));
  table.add("UserGet", "user/get", Access::user, std::function(get_user));
  table.add("UserList", "user/list", Access::admin, std::function(list_users));
  table.add("RoleGet", "role/get", Access::user, std::function(get_role));
  table.add("RoleList", "role/list", Access::admin, std::function(list_roles));

  table.edit<pb::EmptyRequest>("AuthEnable", "enable",
                               [](const auto& all, const auto&) { return all.enable(); });
  table.edit<pb::EmptyRequest>("AuthDisable", "disable",
                               [](const auto& all, const auto&) { return all.disable(); });
  table.edit<pb::AuthUserDeleteRequest>(
      "UserDelete", "user/delete",
      [](const auto& all, const auto& request) { return all.delete_user(request.name()); });
  table.edit<pb::AuthUserGrantRoleRequest>("UserGrantRole", "user/grant",
                                           [](const auto& all, const auto& request) {
                                             return all.grant_role(request.user(), request.role());
                                           });
  table.edit<pb::AuthUserRevokeRoleRequest>(
      "UserRevokeRole", "user/revoke", [](const auto& all, const auto& request) {
        return all.revoke_role(request.name(), request.role());
      });
  table.edit<pb::AuthRoleAddRequest>(
      "RoleAdd", "role/add",
      [](const auto& all, const auto& request) { return all.add_role(request.name()); });
  table.edit<pb::AuthRoleDeleteRequest>(
      "RoleDelete", "role/delete",
      [](const auto& all, const auto& request) { return all.delete_role(request.role()); });
  table.edit("RoleGrantPermission", "role/grant", grant_permission);
  table.edit<pb::AuthRoleRevokePermissionRequest>(
      "RoleRevokePermission", "role/revoke", [](const auto& all, const auto& request) {
        return all.revoke(request.role(), {request.key(), request.range_end()});
      });
}

}  // namespace keelson::etcd
