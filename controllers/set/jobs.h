// controllers/set/jobs.h: when a set's hooks are called, and with what. Pure.
#pragma once
#include "controllers/set/draft.h"

namespace keelson::set {

// Cancels a running call that no longer fits. True while one runs.
[[nodiscard]] bool await_job(Draft& draft);
// How the last call of this hook for the replica, in its present phase, has ended. Null if none
// has.
[[nodiscard]] const Outcome* outcome_of(const Draft& draft, Task task, const Replica& replica);
// Calls the hook beside `beside`, unless it is too soon after the last call.
void start_job(Draft& draft, Task task, const Replica& replica, const Replica& beside);
// The members that a hook for this replica is told of.
[[nodiscard]] std::vector<const Replica*> peers_of(const Draft& draft, Task task,
                                                   const Replica& replica);
// Whether the remove hook may have been called for this replica, which is `removing`.
[[nodiscard]] bool may_be_removed(const Draft& draft, const Replica& replica);

}  // namespace keelson::set
