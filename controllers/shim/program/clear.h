// controllers/shim/program/clear.h: tidies up after a shim that died.
#pragma once

#include <functional>

#include "controllers/shim/program/run_directory.h"
#include "controllers/shim/protocol.h"

namespace keelson::shim {

// Stops the survivors of the directory's earlier runs (SIGTERM, the launch's grace, SIGKILL) and
// then closes the record. Calls `accepted` once the record shows that this is under way.
void clear_lost_run(const Launch& launch, const RunDirectory& directory,
                    const std::function<void()>& accepted);

}  // namespace keelson::shim
