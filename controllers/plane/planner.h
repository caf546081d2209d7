// controllers/plane/planner.h: every built-in controller, in a runtime that only plans.
#pragma once
#include <memory>

#include "controllers/plane/control_plane.h"
#include "controllers/runtime/runtime.h"

namespace keelson {

// The controllers that a control plane with these options would run. Give `definitions()` to a
// Registry, `start` the runtime on its client, and ask for previews. It changes nothing, in the
// store or in `options.data_dir`, which is where it looks for this machine's processes. The mode in
// `runtime` is ignored.
[[nodiscard]] Result<std::shared_ptr<controllers::Runtime>> make_planner(
    PlaneOptions options, controllers::RuntimeOptions runtime = {});

}  // namespace keelson
