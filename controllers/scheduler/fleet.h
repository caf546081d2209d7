// controllers/scheduler/fleet.h: what each node offers and has been promised, and the choice of a
// node for one Process. Pure.
//
// Open nodes are kept in order of load, under each of their labels. So a choice usually looks at
// one node, however many there are.
#pragma once
#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include <string>
#include <utility>
#include <vector>

#include "controllers/node/kind.h"
#include "controllers/process/kind.h"

namespace keelson::scheduler {

using controllers::Key;

struct Offer {
  node::Labels labels;
  node::Resources capacity;
  std::string closed;  // Why it takes nothing new, as in "cordoned". Empty if it does.

  bool operator==(const Offer&) const = default;
};

struct Demand {
  node::Labels selector;
  node::Resources requests;
  std::vector<std::pair<process::Protocol, int>> ports;  // Those that it asks for by number.
  std::string group;                                     // Its members are spread.

  [[nodiscard]] static Demand of(const process::ProcessObject& process);
  // Equal for demands that fit the same nodes.
  [[nodiscard]] std::string shape() const;
  [[nodiscard]] bool takes_room() const { return requests != node::Resources{} || !ports.empty(); }
  bool operator==(const Demand&) const = default;
};

enum class Misfit { none, labels, cpu, memory, port };

// Completes "node a ...".
[[nodiscard]] const char* describe(Misfit misfit);

class Fleet {
 public:
  struct Usage {
    node::Resources requested;
    int processes = 0;
  };

  // False if it changes nothing.
  bool offer(const std::string& name, Offer offer);
  void withdraw(const std::string& name);
  // A node that has made no offer can be booked too.
  void book(const std::string& name, const Demand& demand) { count(name, demand, 1); }
  void unbook(const std::string& name, const Demand& demand) { count(name, demand, -1); }

  [[nodiscard]] const Offer* offer_of(const std::string& name) const;  // Null if it made none.
  [[nodiscard]] Usage usage_of(const std::string& name) const;
  [[nodiscard]] size_t size() const { return offers_; }
  // Whether the node is open or not.
  [[nodiscard]] Misfit misfit(const std::string& name, const Demand& demand) const;

  // Of the open nodes that fit, one with few of the demand's group, and of those the least loaded.
  // Empty if there is none.
  [[nodiscard]] std::string choose(const Demand& demand) const;
  // Counts the nodes by what keeps the demand off them.
  [[nodiscard]] std::string explain(const Demand& demand) const;

  // How many nodes `choose` and `explain` have looked at.
  [[nodiscard]] uint64_t examined() const { return examined_; }

 private:
  struct Member {
    bool has_offer = false;
    Offer offer;
    Usage usage;
    absl::flat_hash_map<std::pair<process::Protocol, int>, int> ports;
    absl::flat_hash_map<std::string, int> groups;

    [[nodiscard]] int64_t load() const;
    [[nodiscard]] Misfit misfit(const Demand& demand) const;
  };
  using Ranking = absl::btree_set<std::pair<int64_t, std::string>>;

  void count(const std::string& name, const Demand& demand, int change);
  void rank(const std::string& name, const Member& member);
  void unrank(const std::string& name, const Member& member);
  [[nodiscard]] const Ranking* candidates(const node::Labels& selector) const;

  absl::node_hash_map<std::string, Member> members_;
  size_t offers_ = 0;
  Ranking open_;
  absl::flat_hash_map<std::pair<std::string, std::string>, Ranking> open_by_label_;
  absl::flat_hash_map<std::string, int> group_sizes_;
  mutable uint64_t examined_ = 0;
};

}  // namespace keelson::scheduler
