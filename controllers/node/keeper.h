// controllers/node/keeper.h: a node's side of its lease.
//
// It knows which names may be alive on this machine, tells the leader with each heartbeat, and
// passes each renewal on to the shims. They, not it, stop fenced programs: it may be frozen or dead
// by then. The server with the embedded store needs no lease, so there it sleeps until it has news.
#pragma once
#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "controllers/node/identity.h"
#include "controllers/node/messages.h"
#include "controllers/shim/lease_file.h"
#include "controllers/shim/protocol.h"

namespace keelson::node {

struct KeeperOptions {
  std::filesystem::path data_dir;
  Identity identity;
  Facts facts;
  Link link;
  // These run on the keeper's thread. The first says that a pass is due for a Process, or for all.
  std::function<void(const std::optional<Key>&)> wake;
  // Begins to stop what runs under this name, within `grace` if given. False if nothing is alive.
  std::function<bool(const Key&, std::optional<std::chrono::milliseconds> grace)> evict;
};

struct Standing {
  bool in_touch = false;  // The lease is good.
  // Whether what can move is to be fenced. Empty until the leader has said.
  std::optional<bool> fences;
};

struct Refusal {
  std::string reason;
  std::string message;
};

// Leave to start a run.
struct Permit {
  int64_t token = 0;
  shim::Fence fence;
};

// Callable from any thread; the calls about one name must not overlap.
class Keeper {
 public:
  explicit Keeper(KeeperOptions options);  // Touches nothing.

  // Say what is alive first: the first heartbeat is taken to be complete.
  [[nodiscard]] Result<> start();
  // Sends a heartbeat soon.
  void nudge();

  // What was measured. The leader hears of it with the next heartbeat.
  // Returns whether the leader knows it to be fenced.
  bool note_alive(const Key& key, bool fenced, int64_t token);
  void note_dead(const Key& key);

  // Asks the leader. Once it is given, the name is held until `note_dead` or `release`. Call
  // `settle` when the launch is over, whatever became of the claim.
  [[nodiscard]] Result<Permit> claim(const Key& key, Revision version, bool fenced,
                                     const std::stop_token& stop);
  void settle(const Key& key);
  // As `note_dead`, but the leader is told at once if it can be reached.
  void release(const Key& key, const std::stop_token& stop);

  // Its Process has left this node's view.
  void forget(const Key& key);

  [[nodiscard]] Standing standing() const;
  // Why the last claim failed, if it did.
  [[nodiscard]] std::optional<Refusal> refusal(const Key& key) const;
  // For a run that is under way. It has ended already if there is no lease.
  [[nodiscard]] shim::Fence fence() const;

 private:
  using Millis = std::chrono::milliseconds;
  struct Held {
    bool fenced = false;
    bool claiming = false;
    bool is_known_fenced = false;
    int64_t touched = 0;  // A stamp.
  };

  void run(const std::stop_token& stop);
  // Returns the time until the next one. Empty: only when nudged.
  std::optional<Millis> beat(const std::stop_token& stop);
  std::optional<Millis> take_answer(const Answer& answer, int64_t sent_ms);
  void confirm_fences(const Report& report);
  Millis take_failure(const Error& error);
  void renew(const Answer& answer, int64_t sent_ms);
  void evict(const std::vector<Key>& keys, std::optional<Millis> grace);
  void evict_all(Millis grace);
  void complain(const std::string& trouble);

  // These need the lock.
  [[nodiscard]] int64_t next_stamp();
  [[nodiscard]] Message next_message();
  [[nodiscard]] bool is_in_touch() const;
  [[nodiscard]] shim::Fence current_fence() const;
  [[nodiscard]] Result<Permit> refuse(const Key& key, Refusal refusal);

  const KeeperOptions options_;
  const std::string lease_path_;
  const std::string machine_;
  const std::string boot_;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<Key, Held> held_;
  std::map<Key, Refusal> refused_;
  int64_t stamp_ = 0;
  int64_t highest_token_ = 0;
  shim::LeaseRecord lease_;
  Millis renew_{500};
  Millis timeout_{3000};
  std::optional<bool> fences_;
  bool is_accepted_ = false;  // The leader has taken a heartbeat, and refused none since.
  bool needs_no_lease_ = false;
  bool is_nudged_ = false;
  std::string trouble_;

  // For the thread alone.
  int64_t disowned_since_ms_ = 0;
  int failures_ = 0;
  std::jthread thread_;
};

}  // namespace keelson::node
