#include "api/etcd/core.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <thread>

namespace keelson::etcd {
namespace {

// Walks a transaction for what it needs.
struct Needs {
  const auth::Policy& policy;
  const auth::Caller& caller;
  bool space = false;

  bool operator()(const Range& range) const { return policy.may_read(caller, range.keys); }
  bool operator()(const Erase& erase) const { return may_change(erase.keys, erase.want_previous); }
  bool operator()(const Put& put) {
    space = true;
    return may_change({put.key}, put.want_previous) &&
           (!put.lease || policy.may_use_lease(caller, put.lease));
  }
  bool operator()(const Txn& txn) {
    const auto may_see = [&](const Compare& each) { return policy.may_read(caller, each.keys); };
    const auto may_run = [&](const Op& op) { return std::visit(*this, op); };
    return std::ranges::all_of(txn.compares, may_see) &&
           std::ranges::all_of(txn.success, may_run) && std::ranges::all_of(txn.failure, may_run);
  }

  [[nodiscard]] bool may_change(const KeyRange& keys, bool reads) const {
    return policy.may_write(caller, keys) && (!reads || policy.may_read(caller, keys));
  }
};

}  // namespace

Core::Core(Store& store, WatchHub& hub, const auth::Policy& policy, ServiceOptions options)
    : store(store),
      hub(hub),
      policy(policy),
      options(std::move(options)),
      cluster_id(store.status().store_id),
      member_id(~cluster_id),  // Never zero, as the store's id is below 2^63.
      alarms(store) {}

void Core::stamp(pb::ResponseHeader& header) const {
  header.set_cluster_id(cluster_id);
  header.set_member_id(member_id);
  header.set_raft_term(static_cast<uint64_t>(store.term().value));
  if (header.revision() == 0) header.set_revision(store.head().value);
}

Result<> Core::admit(const auth::Caller& caller, const Txn& txn) const {
  Needs needs{policy, caller};
  if (!needs(txn)) return denied();
  return check_alarms(needs.space);
}

Result<> Core::check_alarms(bool takes_space) const {
  if (alarms.corrupt()) return fail(Code::corrupt, "etcdserver: corrupt cluster");
  if (takes_space && alarms.no_space()) return fail(Code::quota_exceeded, "NOSPACE is raised");
  return {};
}

bool Core::allows_all(const auth::Caller& caller, Right may, const Lease& lease) const {
  return std::ranges::all_of(lease.keys,
                             [&](const std::string& key) { return (policy.*may)(caller, {key}); });
}

void Core::note_failure(Code code) {
  if (code == Code::io || code == Code::disk_full || code == Code::overloaded) ++failed_writes_;
  if (code != Code::quota_exceeded || !alarms.set({pb::NOSPACE, member_id}, true)) return;
  // If this is lost, the first write over the quota raises the alarm again.
  std::ignore = chores.submit([this] {
    if (Result<> saved = alarms.save(); !saved) {
      spdlog::warn("cannot save the alarm: {}", saved.error().message);
    }
  });
}

void Core::drain() {
  for (net::WorkerPool* pool :
       {&readers, &catch_up, &replies, &chores, &upkeep, &snapshots, &logins}) {
    pool->stop();
  }
  // Polled, so that a completion's last touch of this object is the decrement itself.
  while (unfinished_ > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace keelson::etcd
