// api/kubeconfig/kubeconfig.h: the file in which Kubernetes' clients find a server and credentials.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "api/net/tls.h"
#include "store/files.h"

namespace keelson::kubeconfig {

// What one context of a kubeconfig says.
struct Context {
  std::string server;  // https://HOST:PORT
  net::TlsClientOptions tls = {};
  std::string user = {};
  std::string token = {};
  std::string ns = {};
  // More instances of the same control plane. They are kept in an extension, which kubectl ignores.
  std::vector<std::string> other_servers = {};
};

// An empty `context` means the current one. Files that it names are read too, relative to its own
// folder. Credential plugins (`exec`, `auth-provider`) are refused, never run.
[[nodiscard]] Result<Context> read(const Path& file, std::string_view context = {});

// A whole kubeconfig with this server, authority, user and token.
[[nodiscard]] std::string to_text(const Context& context);

}  // namespace keelson::kubeconfig
