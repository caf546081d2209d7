// api/net/tls_context.h (internal): certificates and settings, loaded into OpenSSL.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "api/net/endpoint.h"
#include "api/net/tls.h"
#include "store/result.h"

struct ssl_ctx_st;
struct X509_crl_st;

namespace keelson::net {

// Unchanging once made, and shared by the sessions that began with it.
struct TlsContext {
  std::shared_ptr<ssl_ctx_st> settings;
  std::shared_ptr<X509_crl_st> revoked;  // A server's, if it has a list.
  std::string server_name;               // A client's; empty in a server's.
};
using TlsContextPtr = std::shared_ptr<const TlsContext>;

// Null if the endpoint does not ask for TLS. `protocol` is offered by ALPN.
[[nodiscard]] Result<TlsContextPtr> make_client_tls(const Endpoint& endpoint,
                                                    const TlsClientOptions& options,
                                                    std::string_view protocol);

// A server's context, which follows its files. For one thread at a time.
class ServerTls {
 public:
  [[nodiscard]] static Result<ServerTls> load(const TlsServerOptions& options);
  [[nodiscard]] const TlsContextPtr& current();

 private:
  [[nodiscard]] std::vector<std::int64_t> stamp_files() const;

  TlsServerOptions options_;
  std::vector<std::int64_t> stamp_;
  std::vector<std::int64_t> unusable_stamp_;  // Already warned about.
  TlsContextPtr context_;
};

// The reason for this thread's oldest OpenSSL error. Forgets them all.
[[nodiscard]] std::string take_tls_error();

}  // namespace keelson::net
