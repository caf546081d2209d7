// api/rest/documents.h: what the API says about itself: version, discovery and OpenAPI. Pure.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "api/resource/kind.h"

namespace keelson::rest {

// The kinds that are only ever created, and answered at once.
[[nodiscard]] const std::vector<resource::KindInfo>& review_kinds();

[[nodiscard]] resource::Json version_document();

// For /api and /apis and what lies below them, down to a version.
[[nodiscard]] std::optional<resource::Json> discovery_document(
    const std::vector<resource::KindPtr>& kinds, std::span<const std::string> path);

// For /openapi/v3; `path` is what follows that.
[[nodiscard]] std::optional<resource::Json> open_api_document(
    const std::vector<resource::KindPtr>& kinds, std::span<const std::string> path);

}  // namespace keelson::rest
