// api/resource/scale.h: an object's replica count, seen as an autoscaling/v1 Scale.
#pragma once

#include <vector>

#include "api/resource/kind.h"

namespace keelson::resource {

// Each needs a kind that has the scale subresource.
[[nodiscard]] Json scale_of(const Kind& kind, const Json& object);
// Copies the count of `scale` into `object`, and its uid and resourceVersion, as preconditions.
[[nodiscard]] Reply<> set_scale(const Kind& kind, const Json& scale, Json& object);
[[nodiscard]] std::vector<Cause> validate_replicas(const Kind& kind, const Json& object);

}  // namespace keelson::resource
