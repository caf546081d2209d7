// api/rest/parameters.h: what a request asks for in its path, query and headers.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "api/net/message.h"
#include "api/resource/kind.h"

namespace keelson::rest {

// Unknown parameters are ignored, as in Kubernetes.
class Query {
 public:
  explicit Query(const net::Request& request) : parameters_(request.query_parameters()) {}

  [[nodiscard]] bool has(std::string_view name) const;
  [[nodiscard]] std::string_view text(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> all(std::string_view name) const;
  // Present, and neither "0" nor "false" in any case.
  [[nodiscard]] bool flag(std::string_view name) const;
  // Zero if absent or negative.
  [[nodiscard]] resource::Reply<std::int64_t> count(std::string_view name) const;
  [[nodiscard]] resource::Reply<Revision> resource_version() const;

 private:
  std::vector<std::pair<std::string, std::string>> parameters_;
};

// /apis/GROUP/VERSION[/watch][/namespaces/NAMESPACE]/PLURAL[/NAME[/SUBRESOURCE]]
struct ObjectPath {
  resource::Ref ref;
  std::string subresource;
  bool watch = false;
};

// Whether the path goes below a version of /api or /apis, where the objects are.
[[nodiscard]] bool is_about_objects(std::span<const std::string> segments);
// Takes all of a path's segments, and may move from them.
[[nodiscard]] std::optional<ObjectPath> parse_api_path(std::span<std::string> segments);

// The first form in `Accept` that is served. Replies are JSON whatever it says.
[[nodiscard]] resource::Shape accepted_shape(const net::Request& request, const Query& query);

// `Content-Type` in lower case, without parameters.
[[nodiscard]] std::string media_type_of(const net::Request& request);

// 422 for a bad query parameter, where `options` is "ListOptions" or the like.
[[nodiscard]] tl::unexpected<resource::Status> invalid_parameter(std::string_view options,
                                                                 Cause cause);

}  // namespace keelson::rest
