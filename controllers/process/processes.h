// controllers/process/processes.h: runs the Processes of one machine. docs/processes.md is the
// manual.
//
// Programs run under shims, and their records are kept in DATA_DIR/processes, outside the store.
// So they outlive this object and a restore of the store, and the next opening adopts them.
#pragma once
#include <filesystem>
#include <memory>
#include <vector>

#include "api/rest/api.h"
#include "store/result.h"

namespace keelson::controllers {
class Reconciler;
}
namespace keelson::resource {
class Client;
}

namespace keelson::process {

struct ProcessOptions {
  std::filesystem::path data_dir;
  // Holds the files of programs that run as another user, who cannot enter the data directory.
  std::filesystem::path public_dir = "/run/keelson";
};

class Processes {
 public:
  // Touches nothing on disk until the controller is started.
  [[nodiscard]] static Result<std::unique_ptr<Processes>> open(const ProcessOptions& options);
  // Ends the log streams and exec sessions, and waits for their threads. Stop the server first.
  virtual ~Processes() = default;

  // For `Runtime::create`. It defines the Process kind, and may outlive this object.
  [[nodiscard]] virtual std::shared_ptr<controllers::Reconciler> controller() = 0;
  // `log` and `exec`, for `rest::ApiOptions::subresources`. `client` must outlive this object.
  [[nodiscard]] virtual std::vector<rest::SubresourceRoute> routes(resource::Client& client) = 0;
};

}  // namespace keelson::process
