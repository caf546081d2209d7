// store/archive/feed.h: a store's changes, from memory while the reader keeps up.
#pragma once
#include <deque>
#include <mutex>

#include "store/store.h"

namespace keelson::archive {

// Holding the latest commits means that a history compaction right up to the head takes nothing
// from a reader that is a moment behind. Past a bound the oldest are dropped, and are read from the
// store's history instead. For one reader; the store must outlive it.
class Feed {
 public:
  explicit Feed(Store& store);

  // Changes that reach beyond `cursor`, which must be below the head. They may start before it.
  [[nodiscard]] Result<std::shared_ptr<const Changes>> after(Revision cursor);
  void forget_through(Revision cursor);

 private:
  struct Held {
    Revision after;
    std::shared_ptr<const Changes> changes;
    size_t bytes = 0;
  };

  void hold(const std::shared_ptr<const Changes>& changes);
  void drop_oldest();

  Store& store_;
  std::mutex mutex_;
  std::deque<Held> held_;
  size_t bytes_ = 0;
  Revision heard_;
  std::unique_ptr<Subscription> subscription_;
};

}  // namespace keelson::archive
