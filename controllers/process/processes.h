// controllers/process/processes.h: runs the Processes of one machine. docs/processes.md is the
// manual.
//
// Programs run under shims, and their records are kept in DATA_DIR/processes, outside the store.
// So they outlive this object and a restore of the store, and the next opening adopts them.
#pragma once
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "api/rest/api.h"
#include "controllers/node/messages.h"
#include "store/result.h"

namespace keelson::controllers {
class Reconciler;
}
namespace keelson::resource {
class Client;
}

namespace keelson::process {

class Departures;
class Machine;

struct ProcessOptions {
  std::filesystem::path data_dir;
  // Holds the files of programs that run as another user, who cannot enter the data directory.
  std::filesystem::path public_dir = "/run/keelson";

  // This machine's Node. Empty: the name that the directory had before, or else the host's.
  std::string node_name = {};
  node::Facts facts = {};  // What is left empty is measured; the address is then 127.0.0.1.
  node::Link link = {};    // To the leader. Nothing starts without its leave.
  // The controller's client sees only what is placed on this node.
  bool is_agent = false;
};

class Processes {
 public:
  // Touches nothing on disk until the controller is started.
  [[nodiscard]] static Result<std::unique_ptr<Processes>> open(const ProcessOptions& options);
  // Ends the log streams and exec sessions, and waits for their threads. Stop the server first.
  virtual ~Processes() = default;

  [[nodiscard]] virtual const std::string& node_name() const = 0;
  [[nodiscard]] virtual std::string machine_id() const = 0;
  [[nodiscard]] virtual const node::Facts& facts() const = 0;
  [[nodiscard]] virtual std::shared_ptr<Machine> machine() const = 0;

  // Sends the leader a heartbeat soon.
  virtual void report_soon() = 0;

  // Call these before `Runtime::create`. The variable is given to every program that starts later.
  virtual void set_departures(std::shared_ptr<Departures> departures) = 0;
  virtual void set_variable(std::string name, std::string value) = 0;

  // For `Runtime::create`. It also keeps the node's lease, from its start until it is destroyed.
  // It defines the Process kind, and may outlive this object.
  [[nodiscard]] virtual std::shared_ptr<controllers::Reconciler> controller() = 0;
  // `log` and `exec`, for `rest::ApiOptions::subresources`. `client` must outlive this object.
  [[nodiscard]] virtual std::vector<rest::SubresourceRoute> routes(resource::Client& client) = 0;
};

}  // namespace keelson::process
