// api/rest/body.h: request bodies, in JSON, YAML or Kubernetes' protobuf, as JSON values.
#pragma once

#include <cstddef>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "api/resource/status.h"

namespace keelson::rest {

inline constexpr std::size_t max_body_bytes = std::size_t{3} << 20;

struct Body {
  resource::Json value;
  std::vector<std::string> duplicate_fields = {};  // the first few; the last value was kept
};

// No failure repeats the text, which may be a Secret's.
[[nodiscard]] resource::Reply<Body> parse_json(std::string_view text, std::size_t max_depth);
// An empty `media_type` is JSON.
[[nodiscard]] resource::Reply<Body> parse_body(std::string_view media_type, std::string_view text);

// Knows the core kinds, DeleteOptions and the self-reviews.
[[nodiscard]] resource::Reply<resource::Json> decode_protobuf(std::string_view bytes);

}  // namespace keelson::rest
