// api/remote/remote_watcher.h (internal): a `Watcher` on a gRPC stream of its own.
#pragma once
#include <memory>

#include "api/remote/cluster.h"
#include "watch/watcher.h"

namespace keelson::remote {

// Waits for the cluster to tell its head. The cluster must outlive the watcher.
[[nodiscard]] Result<std::unique_ptr<Watcher>> open_watcher(Cluster& cluster, WatchSpec spec,
                                                            Wake wake);

}  // namespace keelson::remote
