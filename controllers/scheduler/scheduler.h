// controllers/scheduler/scheduler.h: the leader's side of nodes: it answers their heartbeats, keeps
// their Nodes, and places Processes on them. docs/nodes.md is the manual.
#pragma once
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "controllers/leader/leadership.h"
#include "controllers/node/messages.h"
#include "controllers/node/timing.h"

namespace keelson::controllers {
class Reconciler;
}
namespace keelson::resource {
class Client;
}

namespace keelson::scheduler {

// The node of a server with the embedded store.
struct OwnNode {
  std::string name;
  std::string machine;
  node::Facts facts;
};

struct SchedulerOptions {
  node::Timing timing = {};
  const leader::Leadership* leadership = nullptr;  // Must outlive the controllers.
  std::shared_ptr<Clock> clock = system_clock();
  // The node whose steps a preview shows by itself, since its controller runs here.
  std::string local_node = {};

  // The rest is for the embedded store. With no `own`, the store is taken to be shared.
  std::optional<OwnNode> own = {};
  std::filesystem::path data_dir = {};
  bool is_reachable = false;                  // Agents on other machines could have joined.
  std::function<void()> ask_own_report = {};  // Must be quick. Never called after `stop`.
};

// Callable from any thread.
class Scheduler {
 public:
  // Touches nothing.
  [[nodiscard]] static Result<std::shared_ptr<Scheduler>> create(SchedulerOptions options);
  virtual ~Scheduler() = default;

  // For the leader's runtime. They define the Node kind.
  [[nodiscard]] virtual std::vector<std::shared_ptr<controllers::Reconciler>> controllers() = 0;
  // Call it before they start. `client` must last until `stop`, which comes after they have ended.
  virtual void start(resource::Client& client) = 0;
  virtual void stop() = 0;

  // Does not wait for a disk or the store. `unavailable` unless this instance leads, and has read
  // its Nodes and Processes.
  [[nodiscard]] virtual Result<node::Answer> answer(const node::Message& message) = 0;
  // Call it before the first write of a rewind, and after the last, with the controllers paused.
  virtual void set_rewinding(bool rewinding) = 0;
};

}  // namespace keelson::scheduler
