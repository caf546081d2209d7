// controllers/placement/reach.h: which sites a proposed change would reach, for `keelson plan`.
#pragma once
#include "api/resource/client.h"
#include "controllers/runtime/preview.h"

namespace keelson::placement {

// Adds a step for each Location, and each of sending, updating and removing. It asks only the
// store, so any instance can answer.
[[nodiscard]] Result<> preview_reach(resource::Client& client,
                                     const controllers::Proposal& proposal,
                                     controllers::Preview& preview);

}  // namespace keelson::placement
