// watch/watcher.h: a cursor over the changes to a range of keys.
//
// Events come in order, with no gap or repeat, and a revision's events are never split. The reader
// pulls; if it falls behind, the watcher drops its buffer and reads history instead.
#pragma once
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "store/types.h"

namespace keelson {

struct WatchSpec {
  KeyRange keys;
  Revision start;  // Inclusive. Zero means after the present head.
  bool want_previous = false;
  bool no_puts = false;
  bool no_erases = false;
  // Polls stay within memory: with history to read, they return `needs_history` instead.
  // The caller then calls `read_history` on a thread that may wait for the disk.
  bool defer_history = false;
};

// Events of one or more whole revisions. Watchers with equal specs share one batch, so whatever is
// derived from it can be made once for them all. Callable from any thread.
class EventBatch {
 public:
  std::vector<const Event*> events;  // Never empty.
  // With `want_previous`, one for each event: empty on creation, or if that revision is compacted.
  std::vector<std::optional<Entry>> previous;
  std::shared_ptr<const void> owner;  // Keeps `events` alive.

  [[nodiscard]] Revision last() const { return events.back()->entry.mod_revision; }

  // Returns what `make` returned the first time that it was called with this `tag`, which is the
  // address of anything that names the purpose.
  template <typename T, typename Make>
  [[nodiscard]] const T& memo(const void* tag, Make&& make) const {
    const std::lock_guard lock(mutex_);
    for (const auto& [known, value] : memos_) {
      if (known == tag) return *static_cast<const T*>(value.get());
    }
    const auto value = std::make_shared<const T>(std::forward<Make>(make)());
    memos_.emplace_back(tag, value);
    return *value;
  }

 private:
  mutable std::mutex mutex_;
  mutable std::vector<std::pair<const void*, std::shared_ptr<const void>>> memos_;
};

struct WatchUpdate {
  std::vector<std::shared_ptr<const EventBatch>> batches;
  // Progress: every event up to this revision has now been returned. Never below an event that has
  // been returned, and never beyond the head.
  Revision through;
  bool more = false;           // Poll again: no wake will come for what is already waiting.
  bool needs_history = false;  // See `WatchSpec::defer_history`.
  // If set, the watcher has ended, because its cursor is compacted or comes from a lost future. The
  // reader must list again. The value is a revision that a new watch may start from.
  Revision compacted;
};

struct PollLimits {
  size_t max_bytes = size_t{1} << 20;  // Passed by at most one batch.
  // Returns nothing later than this, so that several watchers can be brought to one revision. It
  // must come from `WatchHub::revision`. Zero is no bound.
  Revision up_to;
};

// Tells the reader to poll. Called from any thread, once after each poll that left `more` false,
// with a lock held: it must only signal or post. Never called after the watcher is destroyed.
using Wake = std::function<void()>;

// For one thread at a time. Poll once after creating it. Destroying it cancels it.
class Watcher {
 public:
  virtual ~Watcher() = default;
  // The head when the watcher was made.
  [[nodiscard]] virtual Revision created() const = 0;
  // Never waits for events. An error, such as `unavailable`, ends the watcher.
  [[nodiscard]] virtual Result<WatchUpdate> poll(PollLimits limits = {}) = 0;
  // Reads the next part of history for the following poll to return.
  virtual void read_history() {}
};

}  // namespace keelson
