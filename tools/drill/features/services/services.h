// tools/drill/features/services/services.h: what drills need for Services and Autoscalers.
#pragma once
#include "tools/drill/engine/registry.h"

namespace keelson::drill {

// `web VERSION MILLISECONDS`: answers HTTP on its port `http` with "NAME VERSION", after that long.
// SIGTERM ends it at once, whatever it is in the middle of.
[[nodiscard]] Result<int> run_web(const Words& words);

// `burn FILE`: uses as many thousandths of a core as the file says, all of it in children that end
// at once.
[[nodiscard]] Result<int> run_burn(const Words& words);

// Adds those two, the step `traffic`, and the facts `traffic` and `dns`.
void add_services(Registry& registry);

}  // namespace keelson::drill
