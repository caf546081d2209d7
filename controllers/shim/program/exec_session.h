// controllers/shim/program/exec_session.h: runs one command beside the program, for `keelson exec`.
#pragma once

#include "controllers/shim/posix.h"
#include "controllers/shim/protocol.h"

namespace keelson::shim {

// Runs the request's command with the main program's user, environment and directory, and relays
// its streams over `peer` until it ends. If the peer leaves first, the command and all that it
// started are killed. Blocks, so it is meant for a helper process.
void run_exec_session(const Launch& launch, const Request& request, const Fd& peer);

}  // namespace keelson::shim
