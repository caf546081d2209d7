// tests/tools/serve/routes.h: sends one request, with any token, on each protocol that is served.
#pragma once
#include <nlohmann/json.hpp>
#include <string>

#include "tests/support/plane/plane.h"

namespace keelson::test {

// Whether the server turned a request down for its credentials, and the start of what it sent.
struct Answer {
  bool refused = false;
  bool succeeded = false;
  std::string text;
};

struct HttpRoute {
  std::string method;
  std::string target;
  std::string body = {};
  net::Headers headers = {};
};

struct EtcdRoute {
  std::string gateway;  // "kv/range"
  std::string method;   // "etcdserverpb.KV/Range"
  std::string type;     // "etcdserverpb.RangeRequest"
  nlohmann::json request;
};

[[nodiscard]] Answer ask(const Plane& plane, const std::string& token, const HttpRoute& route);
[[nodiscard]] Answer ask_gateway(const Plane& plane, const std::string& token,
                                 const EtcdRoute& route);
[[nodiscard]] Answer ask_grpc(const Plane& plane, const std::string& token, const EtcdRoute& route);

// Members of etcd's requests, in JSON.
[[nodiscard]] std::string encoded(const std::string& bytes);
[[nodiscard]] nlohmann::json keys(const std::string& key, const std::string& end = "",
                                  nlohmann::json others = nlohmann::json::object());

[[nodiscard]] EtcdRoute range(nlohmann::json request);
[[nodiscard]] EtcdRoute put(nlohmann::json request);
[[nodiscard]] EtcdRoute delete_range(nlohmann::json request);
[[nodiscard]] EtcdRoute txn(nlohmann::json request);
[[nodiscard]] EtcdRoute watch(nlohmann::json create_request);
// "Grant", "Revoke", "KeepAlive" or "TimeToLive".
[[nodiscard]] EtcdRoute lease(const std::string& verb, nlohmann::json request);

// `keelson token create`.
[[nodiscard]] std::string make_token(const Plane& plane, const std::string& name,
                                     const std::string& role);

}  // namespace keelson::test
