// controllers/scheduler/ledger.h: which node may be running which name. Pure: time is passed in.
//
// This, not the store, is what keeps a Process on one machine at a time. It goes by name, so it
// also holds through a rewind, an edited status, and a Process that is deleted and made again. It
// lives for one term of leadership, and begins with what the store says of each node, or else
// knowing that it does not know.
#pragma once
#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include <chrono>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "controllers/node/messages.h"
#include "controllers/node/timing.h"
#include "controllers/process/obstacle.h"

namespace keelson::scheduler {

using controllers::Key;
using Instant = std::chrono::microseconds;  // As `Clock::elapsed`.

enum class Contact {
  unheard,  // In this term, which is still young.
  heard,
  silent,  // Its lease has run out.
  lost,    // Its fenced programs are dead.
};

struct Account {
  struct Held {
    bool fenced = false;
    int64_t stamp = 0;
  };

  absl::flat_hash_map<Key, Held> holds;
  bool is_complete = true;  // False: it may hold anything.
  bool is_own = false;      // It is this process, on the embedded store, so it is never silent.
  bool is_out = false;
  Contact contact = Contact::unheard;
  std::string machine;
  std::optional<node::Facts> facts;  // Set once it has reported in this term.

  Instant heard{};
  std::chrono::milliseconds lost_after{};
  std::string boot;
  int64_t stamp = 0;  // Of its latest report.
  std::optional<Instant> due;
  std::optional<Instant> spared_until;

  [[nodiscard]] bool is_unreachable() const { return contact >= Contact::silent; }
};

class Ledger {
 public:
  // Tokens begin at `head`, the store's revision.
  Ledger(node::Timing timing, Instant began, int64_t head);

  // Does nothing for a node that has an account. A new one holds nothing.
  Account& open(const std::string& name);
  void close(const std::string& name);
  [[nodiscard]] const Account* find(const std::string& name) const;

  // What the term begins with.
  void presume(const std::string& name, const Key& key, bool fenced);
  // Nothing new may start until the node has reported: for as long as it takes, or until it is
  // lost.
  void doubt(const std::string& name);
  void expect(const std::string& name) { awaited_.insert(name); }
  void doubt_the_unheard();
  // For nodes that the store may have forgotten: nothing new starts until they would be lost.
  void wait_out_strangers() { quiet_until_ = began_ + timing_.lost; }

  // Whether some name that the ledger does not know of may be running.
  [[nodiscard]] bool is_in_doubt(Instant now) const {
    return !awaited_.empty() || now < quiet_until_;
  }
  [[nodiscard]] Instant quiet_until() const { return quiet_until_; }
  // Empty if none but `except` may be running it.
  [[nodiscard]] std::string holder_of(const Key& key, const std::string& except = {}) const;
  [[nodiscard]] size_t nodes_in() const { return accounts_.size() - out_; }

  // Each of these refuses a machine that is not the one that has the name. A report is taken to
  // renew the lease from `now`, so it must be answered with no more than `Timing::lease`.
  [[nodiscard]] process::Possible<> take_report(const node::Message& message, Instant now);
  [[nodiscard]] process::Possible<int64_t> grant(const node::Message& message, int64_t version,
                                                 Instant now);
  void take_release(const node::Message& message);

  void set_out(const std::string& name, bool is_out);
  // Notices silence. Returns when to call it again, if the node is not heard meanwhile.
  std::optional<Instant> assess(const std::string& name, Instant now);

  // The names that some node has stopped holding since the last call.
  [[nodiscard]] std::vector<Key> take_freed() { return std::exchange(freed_, {}); }

 private:
  void hold(const std::string& name, Account& account, const Key& key, Account::Held held);
  template <typename Test>
  void free_if(const std::string& name, Account& account, Test test);
  void drop_holder(const std::string& name, const Key& key);
  [[nodiscard]] process::Possible<> check_sender(const Account& account,
                                                 const node::Message& message, Instant now) const;
  [[nodiscard]] Account* sender_of(const node::Message& message);

  node::Timing timing_;
  Instant began_;
  Instant quiet_until_;
  absl::node_hash_map<std::string, Account> accounts_;
  absl::flat_hash_map<Key, std::vector<std::string>> holders_;
  std::set<std::string> awaited_;
  // While in doubt: where a name has been seen alive. No other node can have it then.
  absl::flat_hash_map<Key, std::string> seen_;
  std::vector<Key> freed_;
  size_t out_ = 0;
  int64_t least_token_;
  bool is_past_head_ = false;  // A node has a token that the store's revisions have not reached.
};

// Why nothing new starts while the ledger is in doubt.
[[nodiscard]] process::Obstacle awaiting_nodes();
[[nodiscard]] process::Obstacle held_by(const std::string& node);

}  // namespace keelson::scheduler
