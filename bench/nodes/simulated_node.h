// bench/nodes/simulated_node.h: all that a server sees of an agent, with no programs behind it.
//
// It has a credential of its own and an agent's connections: a watch of each kind that an agent
// follows, the line for calls, and one for requests.
#pragma once
#include <atomic>
#include <mutex>
#include <thread>
#include <vector>

#include "api/access/join.h"
#include "api/client/connection.h"
#include "api/resource/write.h"
#include "controllers/node/messages.h"

namespace keelson::bench {

// Shared by all the nodes.
struct Tally {
  std::atomic<int64_t> accepted = 0;  // Nodes whose heartbeat has been.
  std::atomic<int64_t> placed = 0;    // Processes that have reached their node's watch.
  std::atomic<int64_t> started = 0;
  std::atomic<bool> may_start = false;

  std::mutex mutex;
  std::vector<net::Duration> heartbeats;  // Their latencies.
  std::string failure;
};

class SimulatedNode {
 public:
  SimulatedNode(const std::string& url, const access::Credential& credential, Tally& tally);
  void request_stop() { thread_.request_stop(); }

 private:
  [[nodiscard]] Result<> run(const std::stop_token& stop);
  [[nodiscard]] Result<> open_streams(const std::stop_token& stop);
  [[nodiscard]] Result<> take_event(const std::string& line);
  [[nodiscard]] Result<> beat(const std::stop_token& stop);
  [[nodiscard]] Result<> start(const controllers::Key& key, const std::stop_token& stop);
  [[nodiscard]] resource::Reply<Revision> patch(const controllers::Key& key, resource::Json body,
                                                resource::Subresource part) const;
  [[nodiscard]] node::Message next_message();

  const std::string name_;
  Tally& tally_;
  const std::shared_ptr<client::Connection> connection_;
  const node::Link link_;
  std::vector<std::unique_ptr<net::ReplyStream>> streams_;  // The last follows the Processes.
  std::vector<controllers::Key> waiting_;
  std::vector<node::Hold> holds_;
  int64_t stamp_ = 0;
  int64_t highest_token_ = 0;
  bool is_accepted_ = false;
  net::Clock::time_point next_beat_;
  std::jthread thread_;
};

}  // namespace keelson::bench
