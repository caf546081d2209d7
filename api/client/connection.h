// api/client/connection.h: finds a running server, and calls it with the right credentials.
#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "api/net/http_client.h"
#include "api/resource/status.h"

namespace keelson::client {

using Json = nlohmann::json;

// Set one of the two paths, or `servers`. With none, the environment decides: KEELSON_DATA_DIR,
// then KUBECONFIG.
struct Target {
  std::string data_dir = {};    // Reached through the Unix socket in it.
  std::string kubeconfig = {};  // Reached over HTTPS.
  std::string context = {};     // Of the kubeconfig. Empty: its current one.
  std::string ns = {};          // Empty: the context's, or else "default".
  // In place of a kubeconfig: "https://HOST:PORT" of each instance, and the credentials for them.
  std::vector<std::string> servers = {};
  net::TlsClientOptions tls = {};
  std::string token = {};
};

// Callable from any thread.
class Connection {
 public:
  // Reads the kubeconfig, if any, but sends nothing yet.
  [[nodiscard]] static Result<std::shared_ptr<Connection>> open(const Target& target);

  // Adds the credentials to every request. Pass its errors through explain().
  [[nodiscard]] net::HttpClient& http() const { return *http_; }
  // The namespace for objects that name none.
  [[nodiscard]] const std::string& ns() const { return ns_; }

  // These turn every reply but a 2xx into a failure.
  [[nodiscard]] resource::Reply<Json> call(const net::ClientRequest& request) const;
  [[nodiscard]] resource::Reply<Json> post(std::string path, const Json& body) const;
  [[nodiscard]] resource::Reply<std::unique_ptr<net::ReplyStream>> stream(
      const net::ClientRequest& request) const;

  // Adds what to do next to a failure to reach the server.
  [[nodiscard]] resource::Status explain(const Error& error) const;

  Connection(std::unique_ptr<net::HttpClient> http, std::string ns, std::string advice);

 private:
  std::unique_ptr<net::HttpClient> http_;
  std::string ns_;
  std::string advice_;
};

// The failure that a reply other than 2xx stands for.
[[nodiscard]] resource::Status failure_of(const net::Response& response);

}  // namespace keelson::client
