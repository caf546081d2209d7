// tools/drill/engine/objects.h: applies a drill's manifests, and tries them out beforehand.
#pragma once
#include "tools/client/session.h"
#include "tools/drill/engine/script.h"
#include "tools/drill/engine/variables.h"

namespace keelson::drill {

// As the actor's owner. `unavailable` at once if it is down or frozen.
[[nodiscard]] Result<cli::Session> open_session(Actor& actor);

// As `keelson apply`, once variables have been replaced. Errors give the file and line.
[[nodiscard]] Result<> apply_manifests(const cli::Session& session, const Manifests& manifests,
                                       Lookup lookup);

// Reads the members `objects`, `manifests` and `actor`.
[[nodiscard]] Step read_apply(Arguments& arguments);

// Puts every object of the drill before a control plane that runs no controller, so that one which
// breaks its schema is found before anything runs.
[[nodiscard]] Result<> check_objects(const Script& script, const Registry& registry);

}  // namespace keelson::drill
