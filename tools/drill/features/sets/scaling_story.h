// tools/drill/features/sets/scaling_story.h: a story of `crash-every-step`.
#pragma once
#include "tools/drill/engine/registry.h"

namespace keelson::drill {

// A ProcessSet grows to two replicas, and then drains, stops and prunes one. The store, the disk
// and the controllers of sets and volumes are real; the programs are simulated, and each key is a
// file. Fails unless the replica that stays has every key, and the other's data is erased.
[[nodiscard]] Result<std::string> scaling_story(controllers::Mishap* mishap);

}  // namespace keelson::drill
