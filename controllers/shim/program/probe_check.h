// controllers/shim/program/probe_check.h: one attempt of a probe.
#pragma once

#include "controllers/shim/protocol.h"

namespace keelson::shim {

// Returns within the probe's timeout, and throws the reason if the probe failed. Meant for a helper
// process: it blocks, and kills every child of the caller before it returns.
void check_probe(const Launch& launch, const Probe& probe);

}  // namespace keelson::shim
