// controllers/volume/keeper/keeper.h: the controllers that look after one machine's Volumes. Every
// machine runs them.
//
// Deleting a Volume, its set or its namespace never erases data. Only a set's request does, and
// only if the disk itself says that the replica was drained and removed, and nothing of it runs.
#pragma once
#include <functional>
#include <memory>
#include <string>

#include "controllers/runtime/controller.h"
#include "store/files.h"

namespace keelson::process {
class Processes;
}

namespace keelson::volume {

struct KeeperOptions {
  Path data_dir;
  std::string node;  // This machine.
  // Whether any part of that Process's tree is alive on this machine.
  std::function<Result<bool>(const controllers::Key&)> is_running;
};

// Makes directories, and answers the sets' requests. It defines the Volume kind.
[[nodiscard]] std::shared_ptr<controllers::Reconciler> make_keeper(const KeeperOptions& options);
// Gives a Volume back to data that has none since the store went back in time.
[[nodiscard]] std::shared_ptr<controllers::Reconciler> make_finder(const KeeperOptions& options);
// Both, for the machine that `processes` runs.
[[nodiscard]] controllers::Controllers all_controllers(const Path& data_dir,
                                                       const process::Processes& processes);

}  // namespace keelson::volume
