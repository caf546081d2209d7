// controllers/process/port_claims.h: which ports the specs of Processes ask for.
//
// The port book knows only what runs. Specs say what will, which is all that a preview has.
#pragma once
#include <optional>
#include <vector>

#include "controllers/process/kind.h"
#include "controllers/process/obstacle.h"
#include "controllers/runtime/context.h"
#include "controllers/runtime/setup.h"

namespace keelson::process {

// Declares the index that `find_rival_claim` searches.
void index_port_claims(controllers::Setup& setup);

// Whether a run of `spec` would have `given`, a port of the run before it.
[[nodiscard]] bool keeps_port(const Process::Spec& spec, const Port& given);

// Names another Process that is to run with a number that `process` asks for, and has not `held`.
[[nodiscard]] Result<std::optional<Obstacle>> find_rival_claim(const ProcessObject& process,
                                                               const std::vector<Port>& held,
                                                               controllers::Context& context);

}  // namespace keelson::process
