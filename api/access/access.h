// api/access/access.h: who may talk to a control plane, and how it proves who it is.
//
// Credentials are files beside the store, never keys in it. So no restore or rewind brings a
// revoked token back or takes a good one away, and no backup holds any of them. Instances on a
// shared store also keep them there: see sharing.h.
//
//   D/credentials/ca.pem, server.pem   each a certificate and its key
//   D/credentials/ca.crt               the authority's certificate alone, for clients
//   D/credentials/tokens.json          names, roles and SHA-256 hashes
//   D/admin.kubeconfig                 the address, the authority and an admin token
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "api/net/endpoint.h"
#include "api/net/exchange.h"
#include "api/net/tls.h"
#include "api/resource/caller.h"
#include "store/clock.h"
#include "store/files.h"

namespace keelson::access {

struct Sharing;

inline constexpr std::string_view tokens_path = "/keelson/v1/tokens";  // See issuer.h.

// Answers a request made with a narrow role. It runs on the loop, with the body unread.
using RoleHandler = std::function<void(const net::ExchangePtr&, const resource::Caller&)>;

struct AccessOptions {
  Path data_dir;
  // Host names and addresses for the certificate, beside loopback. "0.0.0.0" or "::" stands for
  // this machine's name and all of its addresses.
  std::vector<std::string> names = {};
  std::shared_ptr<const Clock> clock = {};  // Null: the machine's.
  // How often to see whether the certificate is ageing or the machine's addresses have changed.
  std::chrono::milliseconds renewal_check = std::chrono::minutes(1);
  // A refusal, login or health check that has not ended by then is broken off.
  std::chrono::milliseconds stranger_timeout = std::chrono::seconds(10);
  std::shared_ptr<const Sharing> sharing = {};  // Set if other instances use the same store.
};

// Callable from any thread. It must outlive the `stop` of every server that uses its handler.
class Access {
 public:
  // Makes what is missing. Open the store first: its lock keeps a second server out of these files.
  [[nodiscard]] static Result<std::unique_ptr<Access>> open(AccessOptions options);
  virtual ~Access() = default;

  // Names files that are renewed in place.
  [[nodiscard]] virtual net::TlsServerOptions tls() const = 0;

  // Of the authority, as PEM.
  [[nodiscard]] virtual const std::string& authority() const = 0;
  // An admin's token that every instance on a shared store accepts. Otherwise empty.
  [[nodiscard]] virtual const std::string& instance_token() const = 0;

  // Points admin.kubeconfig at a bound listener. The token in it stays while it is good.
  [[nodiscard]] virtual Result<> write_kubeconfig(const net::Endpoint& listener) = 0;

  // The owner on a Unix socket is an admin. Anyone else needs a token: in `Authorization`, with or
  // without "Bearer ", or in the `token` header of etcd's clients. Costs one hash and never blocks.
  [[nodiscard]] virtual std::optional<resource::Caller> authenticate(
      const net::Request& request) const = 0;

  // A narrow role reaches `next` only under its own prefix, /keelson/v1/ROLE/, where a route learns
  // the subject from `authenticate`. All of its other requests go to `handler`, and are refused if
  // there is none. Call this before any server starts.
  virtual void serve_role(resource::Role role, RoleHandler handler) = 0;

  // The handler for every listener, with all other routes in `next`. It serves the token routes,
  // and refuses a request
  //   - without credentials, unless it is a health check or a join;
  //   - from `view` for anything under /keelson/ but the list of kinds.
  // Revoking a token breaks off the exchanges that it opened.
  [[nodiscard]] virtual net::Handler guard(net::Handler next) = 0;
};

}  // namespace keelson::access
