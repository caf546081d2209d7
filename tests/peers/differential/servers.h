// tests/peers/differential/servers.h: Keelson and kube-apiserver behind one small interface. Both
// start on first use, and serve all the tests of this program.
#pragma once

#include <array>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>

#include "api/net/http_client.h"
#include "api/schema/cause.h"

namespace keelson::test {

using Json = nlohmann::json;

inline constexpr std::string_view merge_patch_type = "application/merge-patch+json";
inline constexpr std::string_view json_patch_type = "application/json-patch+json";
inline constexpr std::string_view strategic_patch_type = "application/strategic-merge-patch+json";
inline constexpr std::string_view apply_patch_type = "application/apply-patch+yaml";
inline const std::string definitions_path =
    "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

struct Call {
  std::string method;
  std::string target;
  Json body = nullptr;
  std::string_view content_type = "application/json";
};

struct Answer {
  int code = 0;
  Json body;
  std::vector<std::string> warnings;

  [[nodiscard]] bool ok() const { return code < 300; }
  [[nodiscard]] schema::Causes causes() const;
  [[nodiscard]] std::string resource_version() const;
};

struct ApiServer {
  std::string name;
  std::unique_ptr<net::HttpClient> http;

  Answer send(const Call& call) const;
  // Waits until objects can be created in a collection without delay.
  void await_kind(const std::string& collection) const;
};

// Keelson, then kube-apiserver.
[[nodiscard]] const std::array<ApiServer, 2>& servers();

// The cluster-scoped kind Thing in `group`.
[[nodiscard]] Json thing_definition(const std::string& group, const Json& schema);

}  // namespace keelson::test
