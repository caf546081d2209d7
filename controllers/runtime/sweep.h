// controllers/runtime/sweep.h: removes or reports what a controller made for owners that are gone.
#pragma once
#include "controllers/runtime/runner.h"

namespace keelson::controllers {

// The step that a stray's removal is shown as.
[[nodiscard]] PlannedStep describe_stray(const std::string& controller,
                                         const Tagged<std::any>& stray);

// Starts on the caller's thread, goes on in the runner's tasks, and ends by calling
// `Runner::finish_sweep`.
void run_sweep(Runner& runner);

}  // namespace keelson::controllers
