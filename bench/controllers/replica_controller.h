// bench/controllers/replica_controller.h: kinds shaped like ReplicaSet and Pod, and a controller
// that does for them what Kubernetes' does: it makes children, and reports those that it has seen.
#pragma once
#include <memory>

#include "controllers/runtime/controller.h"

namespace keelson::bench {

// Serves `replicasets` and `pods` in bench.keelson.dev/v1.
[[nodiscard]] std::shared_ptr<controllers::Reconciler> make_replica_controller();

}  // namespace keelson::bench
