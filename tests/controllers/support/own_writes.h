// tests/controllers/support/own_writes.h: a scenario that must hold behind every kind of Client.
#pragma once
#include "api/resource/client.h"

namespace keelson::controllers {

// A controller writes Busy, acts and writes Ready, while its watch is held back. No later pass may
// see Busy, or act again: kubernetes-sigs/controller-runtime#1464. Widget must be served.
void expect_passes_to_see_their_own_writes(resource::Client& client);

}  // namespace keelson::controllers
