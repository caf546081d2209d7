// controllers/runtime/merge_patch.h: updates as differences, so that a controller whose struct
// knows only part of an object leaves the rest alone.
#pragma once
#include "api/resource/write.h"
#include "controllers/runtime/object.h"

namespace keelson::controllers {

// The merge patch that turns one JSON object into another. Empty if they are equal.
[[nodiscard]] Json merge_patch_between(const Json& before, const Json& after);

// The same for the given members alone, of which null removes one. `before` may be null.
[[nodiscard]] Json merge_patch_for(const Json& before, const Json& members);

// Writes the difference, status aside, if the stored object is still `before`.
[[nodiscard]] resource::Write update_between(const Object& before, const Object& after);

}  // namespace keelson::controllers
