// controllers/runtime/feed.h: keeps one cache equal to the store, by listing and then watching.
#pragma once
#include <absl/functional/function_ref.h>

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <span>

#include "api/resource/client.h"
#include "controllers/runtime/cache.h"

namespace keelson::controllers {

// Hears of changes once the cache shows them, on any thread.
class CacheListener {
 public:
  virtual ~CacheListener() = default;
  virtual void changed(const Cache& cache, std::span<const Applied> changes) = 0;
  // After a list. If it was not the first, changes may have been missed.
  virtual void listed(const Cache& cache, bool first) = 0;
};

enum class Detail { metadata, whole };  // With the first, the content is null.

// Visits every selected object, a page at a time, and returns the revision that they show.
[[nodiscard]] Result<Revision> list_each(resource::Client& client, const KindPtr& kind,
                                         const resource::Selection& selection, Detail detail,
                                         absl::FunctionRef<void(Object)> visit);

// Callable from any thread. The client and the listener must outlive it.
class Feed {
 public:
  // `on_ready` says that `poll` has work, under the rules of `WatchOptions::on_ready`.
  Feed(std::unique_ptr<Cache> cache, resource::Client& client, CacheListener& listener,
       std::function<void()> on_ready);

  [[nodiscard]] Cache& cache() const { return *cache_; }
  // Every change up to this revision has been applied, and announced.
  [[nodiscard]] Revision position() const { return position_; }
  // Moves with each event or list, and not with mere progress.
  [[nodiscard]] Revision last_change() const { return last_change_; }

  // Applies one batch, listing or watching anew if need be. True if there may be more. After a
  // failure, call it again later.
  [[nodiscard]] Result<bool> poll();
  // For a kind that is no longer served: empties the cache, and leaves it so until `revive`.
  void retire();
  void revive();

 private:
  [[nodiscard]] Result<> list();
  void apply(std::vector<resource::Event> events);

  const std::unique_ptr<Cache> cache_;
  resource::Client& client_;
  CacheListener& listener_;
  const std::function<void()> on_ready_;
  std::atomic<Revision> position_;
  std::atomic<Revision> last_change_;

  std::mutex mutex_;  // Held throughout a poll.
  bool needs_list_ = true;
  bool retired_ = false;
  std::unique_ptr<resource::Watch> watch_;
};

}  // namespace keelson::controllers
