// controllers/node/messages.h: what a node and the leader say to each other.
//
// A node holds a Process, by name, from the leader's grant until it says that nothing of it is
// alive. The leader lets one node hold a name at a time, and answers from memory: a heartbeat is
// never written to the store.
#pragma once
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "controllers/node/kind.h"

namespace keelson::client {
class Connection;
}

namespace keelson::node {

// POST a Message, and get an Answer. A node's credential names the node, whatever the message says.
inline constexpr const char* lease_path = "/keelson/v1/node/lease";
inline constexpr int max_holds = 100'000;

struct Hold {
  std::string ns;
  std::string name;
  bool fenced = false;    // Whatever runs of it stops when the lease runs out.
  bool claiming = false;  // In a report: it has been asked for, and may not have started.

  [[nodiscard]] Key key() const { return {ns, name}; }
  void fields(Fields& field);
};

// A heartbeat. Only this renews the lease.
struct Report {
  Facts facts;
  std::vector<Hold> holds;  // All of them, and the claims that are under way.
  int64_t highest_token = 0;
  void fields(Fields& field);
};

// Has one of `report`, `claim` and `release`.
struct Message {
  std::string node;
  std::string machine;  // The same for as long as its data directory lasts.
  std::string boot;
  int64_t stamp = 0;  // Rises within a boot, so that a late message undoes no later one.
  std::optional<Report> report;
  std::optional<Hold> claim;  // Asks to start a run.
  int64_t version = 0;        // Of the claimed Process, as the node saw it.
  std::optional<Hold> release;
  void fields(Fields& field);
};

struct Answer {
  // Set if the message was turned down: a reason in CamelCase, and a sentence.
  std::string refusal;
  std::string why;
  int64_t token = 0;  // For a claim: the fencing token.
  // The rest is for a report.
  int64_t renew_ms = 0;
  int64_t lease_ms = 0;
  int64_t grace_ms = 0;
  bool fences = false;         // What can move is to be fenced.
  std::vector<Hold> unwanted;  // To be stopped: they are not placed on this node.
  void fields(Fields& field);
};

// Carries a message to the leader. Callable from any thread.
using Link = std::function<Result<Answer>(const Message&, std::chrono::milliseconds timeout,
                                          const std::stop_token&)>;

// Over `lease_path`. A credential that the server does not know is `unauthenticated`.
[[nodiscard]] Link make_link(std::shared_ptr<client::Connection> connection);

}  // namespace keelson::node
