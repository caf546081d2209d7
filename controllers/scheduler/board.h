// controllers/scheduler/board.h: all that a leader knows of nodes and of where Processes are, and
// its decisions about them. Pure: time is passed in, and whoever is to be woken is collected.
//
// A decision is entered at once, before it is stored, so that passes which run side by side do not
// promise the same room twice. If it is never stored, the Process's next pass replaces it.
#pragma once
#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "controllers/scheduler/fleet.h"
#include "controllers/scheduler/ledger.h"
#include "controllers/scheduler/scheduler.h"
#include "controllers/scheduler/waiting.h"

namespace keelson::scheduler {

// What a Process's Volume is to its placing.
struct VolumeSite {
  bool exists = false;
  std::string node;  // Empty if it has yet to be placed.
};

struct Verdict {
  enum class Kind {
    stay,         // It is where it should be, or cannot leave.
    place,        // On `node`.
    move,         // To `node`, once its present one has stopped it.
    wait,         // Unplaced, for `why`.
    unreachable,  // Its node is silent, and it may be running there.
    revoke,       // It is certainly dead on a node that will not say so.
    release,      // It is being deleted, and runs nowhere.
  };
  Kind kind = Kind::stay;
  std::string node = {};
  bool fenced = false;
  bool is_only_node = false;
  process::Obstacle why = {};
  std::optional<Instant> again_after = {};
};

struct NodeVerdict {
  struct State {
    bool holds = false;
    std::string reason;
    std::string message;
  };
  node::Node::Status status;
  node::Labels new_labels;
  std::optional<State> ready;  // Empty leaves the stored condition.
  std::optional<State> drained;
  bool is_member = false;  // It can be granted a Process, so it must never be forgotten.
  bool is_gone = false;    // Nothing runs there, and nothing will.
  std::optional<Instant> again_after;
};

struct Wakes {
  std::vector<Key> processes;
  std::set<std::string> nodes;
  std::set<std::string> strangers;  // Have reported, and have no Node.
  bool own_report = false;          // The own node should send a heartbeat.
};

// For one thread at a time.
class Board {
 public:
  Board(node::Timing timing, std::optional<OwnNode> own, Instant began, int64_t head);

  [[nodiscard]] Ledger& ledger() { return ledger_; }
  [[nodiscard]] const Fleet& fleet() const { return fleet_; }

  // Makes the own node's account, unless its name is another machine's.
  void claim_own_node();
  // These take in what is stored. An older version than the one known is ignored.
  void put(const node::NodeObject& node);
  void put(const process::ProcessObject& process);
  void erase_node(const std::string& name, const std::string& uid);
  void erase_process(const Key& key, const std::string& uid);
  // Forgets what the store said of Processes, but not what the nodes did.
  void clear_processes();

  [[nodiscard]] Verdict decide(const process::ProcessObject& process, const VolumeSite& volume,
                               Instant now);
  // `anchor` is stored with a node whose Processes are as the store says.
  [[nodiscard]] NodeVerdict decide(const node::NodeObject& node, int64_t anchor, Instant now);
  // Without `is_current`, the store is being rewound: leases are renewed, and nothing else is said.
  [[nodiscard]] node::Answer answer(const node::Message& message, bool is_current, Instant now);

  // Whether the node is out or has been removed, so that nobody will speak for it.
  [[nodiscard]] bool is_gone(const std::string& name) const;
  [[nodiscard]] Wakes take_wakes(Instant now);

 private:
  struct Placed {
    std::string uid;
    Revision version;
    Demand demand;
    std::string node;
    std::string booked;         // Where its room is: `node`, where it is moving, or nowhere.
    bool is_tentative = false;  // The store has another `node` at `version`.
    bool is_deleting = false;
    bool is_fenced = false;
    bool has_volume = false;
    bool is_active = false;  // It has not ended for good.
    bool is_ready = false;
    bool is_stuck = false;  // It should leave its node, and cannot.

    // Its group is a member short.
    [[nodiscard]] bool is_down() const {
      return !demand.group.empty() && !booked.empty() && (!is_ready || booked != node);
    }
  };
  struct Site {
    std::string uid;
    Revision version;
    bool is_admitted = false;  // It is stored as ready.
    bool is_draining = false;
    absl::btree_set<Key> processes;
    std::optional<Instant> counted_at;
  };

  // In board.cc.
  void enter(const Key& key, const Placed& placed);
  [[nodiscard]] std::optional<Placed> take_out(const Key& key);
  void note_change(const Key& key, const std::optional<Placed>& before, const Placed* after);
  void note_more_room();
  void wake_processes_of(const std::string& name);
  [[nodiscard]] static Placed as_stored(const process::ProcessObject& process);
  [[nodiscard]] bool is_own(const std::string& name) const;
  [[nodiscard]] bool fences(const std::string& name) const;

  // In board_processes.cc.
  struct Case;
  void decide_unplaced(Case& now);
  void decide_placed(Case& now);
  void decide_move(Case& now);
  [[nodiscard]] std::optional<std::string> reason_to_leave(const Case& now) const;
  [[nodiscard]] process::Possible<std::string> find_node(Case& now);
  [[nodiscard]] process::Possible<std::string> check_node(const std::string& name,
                                                          std::string_view tie,
                                                          const Demand& demand) const;

  // In board_nodes.cc.
  [[nodiscard]] node::Answer answer_report(const node::Message& message, bool is_current,
                                           Instant now);
  [[nodiscard]] process::Possible<int64_t> answer_claim(const node::Message& message, Instant now);
  [[nodiscard]] bool is_wanted(const std::string& name, const Key& key) const;
  [[nodiscard]] bool is_as_stored(const std::string& name, const Account& account,
                                  bool was_trusted) const;
  [[nodiscard]] NodeVerdict::State drain_state(const std::string& name) const;
  void count_usage(const std::string& name, Instant now, NodeVerdict& verdict);

  node::Timing timing_;
  std::optional<OwnNode> own_;
  Ledger ledger_;
  Fleet fleet_;
  absl::node_hash_map<Key, Placed> placed_;
  absl::node_hash_map<std::string, Site> sites_;
  absl::flat_hash_map<std::string, int> down_;  // By group.
  Waiting waiting_;
  absl::flat_hash_map<std::string, std::string> no_room_;  // By shape, until there is more.
  bool has_more_room_ = false;
  bool was_in_doubt_ = false;
  Wakes wakes_;
};

}  // namespace keelson::scheduler
