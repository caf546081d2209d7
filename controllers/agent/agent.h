// controllers/agent/agent.h: makes this machine a node of a server elsewhere. docs/agents.md is the
// manual.
//
// It runs the controllers that every machine runs, on a Client over HTTPS. It only dials out.
#pragma once
#include <memory>
#include <string>
#include <vector>

#include "controllers/node/messages.h"
#include "controllers/service/options.h"
#include "store/files.h"

namespace keelson::agent {

struct AgentOptions {
  Path data_dir;                          // Made if it is missing, and kept at 0700.
  std::vector<std::string> servers = {};  // "HOST:PORT" of each instance.
  std::string token = {};                 // A join token, for the first start.
  // With no address, it is the one from which this machine reaches the first server.
  node::Facts facts = {};
  service::ServiceOptions services = {};
};

// Destroying it leaves the programs running. The next opening adopts them, and those that can move
// stop by themselves if it does not come before the lease ends.
class Agent {
 public:
  // Joins if it has not yet, and starts no thread. After `unavailable`, call it again.
  [[nodiscard]] static Result<> enrol(const AgentOptions& options);
  // Does the same, and then starts. Once joined, it starts with no server in reach too.
  [[nodiscard]] static Result<std::unique_ptr<Agent>> open(AgentOptions options);
  virtual ~Agent() = default;

  [[nodiscard]] virtual const std::string& node_name() const = 0;
};

}  // namespace keelson::agent
