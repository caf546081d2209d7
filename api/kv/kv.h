// api/kv/kv.h: the key-value store as the resource layer sees it, embedded or across a network.
#pragma once
#include "store/store.h"
#include "watch/watcher.h"

namespace keelson {

class WatchHub;

// Callable from any thread; must outlive its watchers. Each call means what it does in `Store` and
// `WatchHub`. Any call may also fail with `unavailable`, which leaves a write's outcome unknown.
class Kv {
 public:
  virtual ~Kv() = default;

  [[nodiscard]] virtual Result<RangeOutcome> range(const Range& range) = 0;
  [[nodiscard]] virtual Result<std::optional<Entry>> get(std::string_view key);
  [[nodiscard]] virtual Result<Outcome> commit(Txn txn) = 0;
  virtual void commit(Txn txn, Done<Outcome> done) = 0;
  [[nodiscard]] virtual Result<> compact(Revision revision) = 0;

  [[nodiscard]] virtual Result<Lease> grant(LeaseId id, std::chrono::seconds ttl) = 0;
  [[nodiscard]] virtual Result<Revision> revoke(LeaseId id) = 0;
  [[nodiscard]] virtual Result<Lease> renew(LeaseId id) = 0;
  [[nodiscard]] virtual Result<Lease> lease(LeaseId id, bool with_keys) = 0;

  // A watcher's `through` reaches the head by the time of a poll, or soon after, even when no event
  // matches.
  [[nodiscard]] virtual Result<std::unique_ptr<Watcher>> watch(WatchSpec spec, Wake wake) = 0;

  // True if reads take microseconds, and no revision is given out twice while this Kv lives.
  [[nodiscard]] virtual bool is_embedded() const { return false; }
};

// The store and the hub must outlive it.
[[nodiscard]] std::unique_ptr<Kv> make_embedded_kv(Store& store, WatchHub& hub);

}  // namespace keelson
