// controllers/runtime/work_queue.h: which object gets the next pass, and when.
//
// Wake-ups for one object merge. An object never has two passes at once: if it is woken during one,
// it gets one more. The queue holds at most one entry for each object, does no I/O, reads no clock
// and takes no lock.
#pragma once
#include <absl/container/btree_map.h>
#include <absl/container/node_hash_map.h>

#include <chrono>
#include <deque>
#include <optional>
#include <vector>

#include "controllers/runtime/object.h"

namespace keelson::controllers {

class Cache;

// An object that a controller reconciles. The cache stands for its kind.
struct Item {
  const Cache* cache = nullptr;
  Key key;

  bool operator==(const Item&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Item& item) {
    return Hash::combine(std::move(hash), item.cache, item.key);
  }
};

struct PassOutcome {
  enum class Kind { done, conflict, failed };
  Kind kind = Kind::done;
  std::optional<std::chrono::microseconds> delay;  // The plan's own request.
  size_t fingerprint = 0;                          // See Schedule.
  std::vector<Revision> writes;                    // The commits that the pass made.
};

struct Backoff {
  std::chrono::microseconds min;
  std::chrono::microseconds max;

  // The delay after `setbacks` failures in a row.
  [[nodiscard]] std::chrono::microseconds after(int setbacks) const;
};

class WorkQueue {
 public:
  using Instant = std::chrono::microseconds;  // As `Clock::elapsed`.

  struct Taken {
    Item item;
    int setbacks = 0;  // Passes in a row that failed, conflicted or repeated themselves.
    bool failing = false;
  };

  explicit WorkQueue(Backoff backoff) : backoff_(backoff) {}

  // `cause` is the commit that woke it, if one did. A wake-up cuts a backoff short, unless it comes
  // from a write of the very pass that failed.
  void add(const Item& item, Revision cause = {});
  // The same, and `is_in_round` holds until the item has had a whole pass.
  void add_to_round(const Item& item);
  // Queues the items whose timers are due.
  void fire_timers(Instant now);
  [[nodiscard]] std::optional<Taken> take();
  void finish(const Item& item, PassOutcome outcome, Instant now);

  [[nodiscard]] std::optional<Instant> next_timer() const;
  [[nodiscard]] bool is_in_round() const { return round_ > 0; }
  [[nodiscard]] size_t queued() const { return ready_.size(); }
  [[nodiscard]] size_t running() const { return running_; }
  [[nodiscard]] size_t failing() const { return failing_; }

 private:
  using TimerId = std::pair<Instant, uint64_t>;
  struct State {
    bool queued = false;
    bool running = false;
    bool failing = false;
    bool joins_round = false;  // With its next pass.
    bool runs_round = false;   // With the pass that is running.
    int setbacks = 0;
    size_t fingerprint = 0;
    std::optional<TimerId> timer;
    std::vector<Revision> causes;      // Of the wake-ups during this pass.
    std::vector<Revision> own_writes;  // Of the last pass, if it failed.
  };
  using Entry = std::pair<const Item, State>;

  void wake(Entry& entry, Revision cause);
  void enqueue(Entry& entry);

  Backoff backoff_;
  absl::node_hash_map<Item, State> entries_;
  std::deque<Entry*> ready_;
  absl::btree_map<TimerId, Entry*> timers_;
  uint64_t timers_made_ = 0;
  size_t running_ = 0;
  size_t failing_ = 0;
  size_t round_ = 0;
};

}  // namespace keelson::controllers
