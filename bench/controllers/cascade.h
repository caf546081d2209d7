// bench/controllers/cascade.h: times the garbage collector. It throws if anything fails.
#pragma once
#include "api/resource/client.h"

namespace keelson::bench {

// Makes a ConfigMap with this many dependents, and deletes it. Returns the seconds until the owner
// and all that should go with it are gone.
double time_cascade(resource::Client& client, int dependents, resource::Propagation propagation);

}  // namespace keelson::bench
