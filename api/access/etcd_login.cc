#include "api/access/etcd_login.h"

#include <string>

#include "api/proto/auth.pb.h"

namespace keelson::access {

net::GrpcRouter make_etcd_login(Tokens& tokens) {
  constexpr std::size_t max_login_bytes = 1024;
  net::GrpcRouter router({.max_message_bytes = max_login_bytes});
  router.add_unary(
      std::string(etcd_login_path), [&tokens](const net::GrpcCall& call, std::string_view bytes) {
        etcdserverpb::AuthenticateRequest request;
        const bool readable = request.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
        const auto holder = readable ? tokens.find(request.password()) : std::nullopt;
        if (!holder || holder->name != request.name() || resource::is_narrow(holder->role)) {
          return call.fail({net::GrpcCode::invalid_argument,
                            "etcdserver: authentication failed, invalid user ID or password"});
        }
        etcdserverpb::AuthenticateResponse response;
        response.mutable_header();
        response.set_token(request.password());
        call.reply_proto(response);
      });
  return router;
}

}  // namespace keelson::access
