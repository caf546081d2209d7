// api/access/issuer.h: hands out tokens, with the kubeconfigs that carry them.
//
//   GET    /keelson/v1/tokens        {"tokens": [{"name", "role", "created"}]}
//   POST   /keelson/v1/tokens        takes {"name", "role"}; 201, with "token" and "kubeconfig" too
//   DELETE /keelson/v1/tokens/NAME   revokes it
//
// For a narrow role, "name" is the subject, and "token" is a join token (see join.h) that lasts for
// "ttlSeconds", by default a day. It is listed as SUBJECT@ROLE, with "expires" until it is
// redeemed.
#pragma once

#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "api/access/tokens.h"
#include "api/resource/status.h"
#include "store/clock.h"

namespace keelson::access {

// Callable from any thread. Every call may wait for the disk. `tokens` and `clock` must outlive it.
class Issuer {
 public:
  Issuer(Tokens& tokens, const Clock& clock, Path admin_kubeconfig, std::string authority);

  // Sets the address in kubeconfigs from now on, the admin's included.
  [[nodiscard]] Result<> advertise(std::string url);
  // Adds the addresses of other instances to them. One that is down for a while stays listed. It
  // also replaces the admin's token, if another instance has revoked it.
  void advertise_others(const std::vector<std::string>& urls);

  // Answers a request for one of the routes above. It checks no credentials.
  [[nodiscard]] net::Response answer(const net::Request& request, std::string_view body);

  // Answers a request to `join_path`.
  [[nodiscard]] net::Response redeem(std::string_view join_secret, std::string_view lasting);

 private:
  [[nodiscard]] resource::Reply<resource::Json> invite(resource::Role role,
                                                       const resource::Json& wanted);
  [[nodiscard]] resource::Reply<resource::Json> create(std::string_view body);
  [[nodiscard]] Result<> revoke(std::string_view name);
  [[nodiscard]] Result<> refresh_admin_kubeconfig();
  void refresh_or_complain();
  [[nodiscard]] std::string unused_admin_name() const;
  [[nodiscard]] TokenInfo made_now(resource::Caller caller) const;
  [[nodiscard]] std::string kubeconfig_for(std::string user, std::string token) const;

  Tokens& tokens_;
  const Clock& clock_;
  const Path admin_kubeconfig_;
  const std::string authority_;
  std::mutex mutex_;  // Guards the addresses and the admin's kubeconfig.
  std::string url_;   // Empty while the server has only its Unix socket.
  std::set<std::string> other_urls_;
};

}  // namespace keelson::access
