// watch/hub.h: hands each commit to the watchers that match it.
#pragma once
#include "store/store.h"
#include "watch/watcher.h"

namespace keelson {

struct WatchHubOptions {
  // A watcher with more than this waiting falls back to history.
  size_t buffer_bytes = size_t{4} << 20;
  // So does the one furthest behind, while commits that wait for any watcher take more than this.
  size_t total_buffer_bytes = size_t{64} << 20;
};

struct WatchStatus {
  size_t watchers = 0;
  size_t behind = 0;  // Those that are reading history.
  size_t buffered_bytes = 0;
};

// Callable from any thread. The store must outlive it, and it must outlive its watchers.
class WatchHub {
 public:
  virtual ~WatchHub() = default;
  // `invalid_argument` for an empty range or a negative start. A start that is compacted, or beyond
  // `head + 1` unless the store is dense, is reported by a poll.
  [[nodiscard]] virtual Result<std::unique_ptr<Watcher>> watch(WatchSpec spec, Wake wake) = 0;
  // The latest revision that watchers have been given. At least that of any acknowledged write.
  [[nodiscard]] virtual Revision revision() const = 0;
  [[nodiscard]] virtual WatchStatus status() const = 0;
};

[[nodiscard]] std::unique_ptr<WatchHub> make_watch_hub(Store& store, WatchHubOptions options = {});

}  // namespace keelson
