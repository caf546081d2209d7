// controllers/runtime/pass.h: one pass for one object: measure, plan, and run the steps.
#pragma once
#include "controllers/runtime/runner.h"

namespace keelson::controllers {

// Starts the pass on the caller's thread. It goes on in the runner's tasks, and ends by calling
// `Runner::finish_pass`.
void run_pass(Runner& runner, WorkQueue::Taken taken);

}  // namespace keelson::controllers
