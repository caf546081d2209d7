// controllers/runtime/informers.h: all the caches of a runtime, and the one thread that feeds them.
//
// Inputs of one kind and selection share a cache and a watch. Inputs of every kind get a cache for
// each kind that is served, as definitions come and go.
#pragma once
#include <chrono>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "controllers/runtime/feed.h"

namespace keelson::controllers {

// Callable from any thread. A cache lives as long as this does.
class Informers {
 public:
  using Caches = std::shared_ptr<const std::vector<Cache*>>;
  using Kinds = std::shared_ptr<const std::vector<KindPtr>>;

  // The client, the listener and the inputs must outlive it.
  Informers(resource::Client& client, CacheListener& listener,
            const std::vector<Consumer>& consumers);
  ~Informers();

  // Without its thread, the caches move only in `catch_up` and `write_through`.
  void start_thread();
  void stop();

  [[nodiscard]] Caches caches_of(const Input& input) const;
  [[nodiscard]] Caches all() const;
  [[nodiscard]] Kinds kinds() const;

  // Makes the caches show an acknowledged write now, whatever their watches have delivered.
  void write_through(const resource::Type& type, resource::Written written);
  // See `Context::catch_up`.
  [[nodiscard]] Result<> catch_up(std::chrono::microseconds limit);

 private:
  using Instant = std::chrono::steady_clock::time_point;
  struct Slot {
    std::unique_ptr<Feed> feed;
    bool is_declared =
        false;  // Some input names its kind. Otherwise it lives while that is served.
    // The rest is guarded by `mutex_`.
    bool active = true;
    bool ready = false;
    bool published = false;  // Its first changes may look for its cache, so it waits for this.
    int failures = 0;
    std::optional<Instant> retry_at;
  };
  struct Group {
    KindPtr kind;
    resource::Selection selection;
    std::vector<Consumer> consumers;
  };

  Slot& add_slot(Group group, bool is_declared);
  [[nodiscard]] std::vector<Slot*> active_slots();
  void publish_caches();
  // Returns every served version.
  [[nodiscard]] Result<std::set<resource::Type>> discover();
  [[nodiscard]] Result<> catch_up(Slot& slot, Revision head, Instant deadline);
  void follow_kinds(std::vector<KindPtr> kinds);
  void run();
  [[nodiscard]] bool wait_for_work(std::vector<Slot*>& ready, bool& should_discover);
  void poll(Slot& slot);

  resource::Client& client_;
  CacheListener& listener_;
  std::vector<Consumer> of_every_kind_;
  std::map<const Input*, Caches> declared_;

  std::mutex discovery_mutex_;  // Before `mutex_`, as is a feed's own.
  mutable std::mutex mutex_;
  std::condition_variable wake_;
  Caches all_;
  Caches unselected_;  // One for each kind.
  Kinds kinds_;
  std::deque<Instant> discoveries_;  // When to ask which kinds are served.
  Revision definitions_seen_;
  bool stopping_ = false;
  std::deque<Slot> slots_;
  std::thread thread_;
};

}  // namespace keelson::controllers
