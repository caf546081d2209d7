// api/etcd/core.h: what all of the service's methods share.
#pragma once
#include <atomic>

#include "api/etcd/alarms.h"
#include "api/etcd/service.h"
#include "api/net/worker_pool.h"
#include "api/proto/convert.h"

namespace keelson::etcd {

namespace pb = etcdserverpb;

[[nodiscard]] inline tl::unexpected<Error> denied() {
  return fail(Code::permission_denied, "permission denied");
}

// Callable from any thread.
class Core {
 public:
  Core(Store& store, WatchHub& hub, const auth::Policy& policy, ServiceOptions options);

  // Fills in a reply's header. A revision that is already set stays.
  void stamp(pb::ResponseHeader& header) const;

  // Whether the policy and the alarms let `caller` run `txn`, whichever branches it would take.
  [[nodiscard]] Result<> admit(const auth::Caller& caller, const Txn& txn) const;
  [[nodiscard]] Result<> check_alarms(bool takes_space) const;
  // Whether `caller` may do `may` to every key that a lease holds.
  using Right = bool (auth::Policy::*)(const auth::Caller&, const KeyRange&) const;
  [[nodiscard]] bool allows_all(const auth::Caller& caller, Right may, const Lease& lease) const;

  // Wraps the completion of an asynchronous call to the store, so that `drain` waits for it and a
  // full quota raises the alarm.
  template <typename T, typename Then>
  [[nodiscard]] Done<T> when_done(Then then) {
    ++unfinished_;
    return [this, then = std::optional<Then>(std::move(then))](Result<T> result) mutable {
      if (!result) note_failure(result.error().code);
      (*then)(std::move(result));
      then.reset();
      --unfinished_;
    };
  }

  [[nodiscard]] uint64_t failed_writes() const { return failed_writes_; }
  [[nodiscard]] Result<> archive_health() const {
    return options.archive_health ? options.archive_health() : Result<>();
  }

  // Waits for all work in progress. No new request may arrive.
  void drain();

  Store& store;
  WatchHub& hub;
  const auth::Policy& policy;
  const ServiceOptions options;
  const uint64_t cluster_id;
  const uint64_t member_id;
  Alarms alarms;

  // Each kind of slow work has threads of its own, so that a crowd of one cannot hold up another.
  net::WorkerPool readers{3};        // Large ranges.
  net::WorkerPool catch_up{2, ~0U};  // Watchers' history and contenders, who queue once each.
  net::WorkerPool replies{1, ~0U};   // Encoding large outcomes, which must not be dropped.
  net::WorkerPool chores{2};         // Status, health, metrics and alarms.
  net::WorkerPool upkeep{3};         // Compaction, defragmenting, hashes and account changes.
  net::WorkerPool snapshots{4, 16};
  net::WorkerPool logins{2, 1024};

 private:
  void note_failure(Code code);

  std::atomic<uint64_t> failed_writes_ = 0;
  std::atomic<size_t> unfinished_ = 0;
};

}  // namespace keelson::etcd
