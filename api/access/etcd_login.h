// api/access/etcd_login.h: lets etcd's clients, which know only names and passwords, use a token.
#pragma once

#include <string_view>

#include "api/access/tokens.h"
#include "api/net/grpc_server.h"

namespace keelson::access {

inline constexpr std::string_view etcd_login_path = "/etcdserverpb.Auth/Authenticate";

// Takes a token's name, and its secret as the password. It answers with that same secret, which the
// client then sends with each call. `tokens` must outlive the router.
[[nodiscard]] net::GrpcRouter make_etcd_login(Tokens& tokens);

}  // namespace keelson::access
