#include "api/etcd/contest.h"

#include <mutex>

#include "api/etcd/kv.h"
#include "api/proto/lock.pb.h"

namespace keelson::etcd {
namespace {

constexpr std::chrono::seconds default_session_ttl{60};

// Each step runs on whichever thread finished the one before, with the mutex held.
class Contest : public std::enable_shared_from_this<Contest> {
 public:
  Contest(Call call, Contender contender, Won won)
      : core_(call.core()),
        exchange_(call.exchange()),
        call_(std::move(call)),
        contender_(std::move(contender)),
        won_(std::move(won)) {}

  void start() {
    exchange_->on_close([self = shared_from_this()] { self->later(&Contest::leave); });
    step(contender_.lease ? &Contest::enter : &Contest::grant_lease);
  }

 private:
  // Recursive, since a call that the store refuses completes on the caller's thread.
  template <typename... Parameters, typename... Arguments>
  void step(Result<> (Contest::*next)(Parameters...), Arguments&&... arguments) {
    const std::lock_guard lock(mutex_);
    const Result<> result = (this->*next)(std::forward<Arguments>(arguments)...);
    if (result || !call_) return;
    call_->fail(result.error());
    call_.reset();
  }

  template <typename T>
  Done<T> then(Result<> (Contest::*next)(const Result<T>&)) {
    return core_.when_done<T>(
        [self = shared_from_this(), next](const Result<T>& result) { self->step(next, result); });
  }

  Result<> grant_lease() {
    if (!core_.policy.may_use_lease(call_->caller(), {})) return denied();
    KEELSON_TRY(core_.check_alarms(true));
    core_.store.grant({}, default_session_ttl, then(&Contest::granted));
    return {};
  }

  Result<> granted(const Result<Lease>& lease) {
    KEELSON_TRY(lease);
    contender_.lease = lease->id;
    return call_ ? enter() : Result<>();
  }

  Result<> enter() {
    key_ = fmt::format("{}/{:x}", contender_.name, contender_.lease.value);
    const Compare has_value{{key_}, Compare::Target::value, {}, 0, contender_.value};
    const Range own{.keys = {key_}, .keys_only = true};
    Txn txn{{has_value}, {own}, {Put{key_, contender_.value, contender_.lease}, own}};
    KEELSON_TRY(admit_write(*call_, txn));
    if (!core_.policy.may_read(call_->caller(), contest_keys(contender_.name))) return denied();
    core_.store.commit(std::move(txn), then(&Contest::entered));
    return {};
  }

  Result<> entered(const Result<Outcome>& outcome) {
    KEELSON_TRY(outcome);
    const Entry& own = std::get<RangeOutcome>(outcome->ops.back()).entries.at(0);
    created_ = own.create_revision;
    // A key that an earlier call made is that call's to remove.
    owns_key_ = own.version == 1 && !outcome->succeeded;
    if (!call_) return leave();
    later(&Contest::look);
    return {};
  }

  // Runs `next` on a worker, since no other thread may wait for the mutex while a step reads.
  void later(Result<> (Contest::*next)()) {
    std::ignore = core_.catch_up.submit([self = shared_from_this(), next] { self->step(next); });
  }

  // Wins, or watches the key just ahead, so that a release wakes one contender and not all.
  Result<> look() {
    if (!call_) return {};
    watchers_.clear();
    Range ahead = first_in_line(contender_.name);
    ahead.order = Range::Order::descend;
    ahead.max_create = created_.previous();
    ahead.keys_only = true;
    Txn txn{{was_created_at(key_, created_)}, {Range{.keys = {key_}}, std::move(ahead)}};
    KEELSON_TRY(core_.admit(call_->caller(), txn));
    KEELSON_LET(seen, core_.store.commit(std::move(txn)));
    if (!seen.succeeded) return fail(Code::internal, "mutex: session is expired");
    const std::vector<Entry>& others = std::get<RangeOutcome>(seen.ops[1]).entries;
    if (others.empty()) {
      owns_key_ = false;
      won_(*call_, std::get<RangeOutcome>(seen.ops[0]).entries.at(0), seen.revision);
      call_.reset();
      return {};
    }
    KEELSON_TRY(await_erase(others[0].key, seen.revision));
    return await_erase(key_, seen.revision);
  }

  Result<> await_erase(const std::string& key, Revision after) {
    const auto wake = [self = weak_from_this(), exchange = exchange_] {
      exchange->post([self] {
        if (const auto contest = self.lock()) contest->later(&Contest::look);
      });
    };
    KEELSON_LET(watcher,
                core_.hub.watch({.keys = {key}, .start = after.next(), .no_puts = true}, wake));
    WatchUpdate update{.more = true};
    while (update.more && update.batches.empty() && !update.compacted) {
      KEELSON_LET(polled, watcher->poll());
      update = std::move(polled);
    }
    if (!update.batches.empty() || update.compacted) wake();
    watchers_.push_back(std::move(watcher));
    return {};
  }

  Result<> leave() {
    call_.reset();
    watchers_.clear();
    if (!std::exchange(owns_key_, false)) return {};
    // If this fails, the key goes with its lease.
    core_.store.commit(Txn{{was_created_at(key_, created_)}, {Erase{{key_}}}},
                       core_.when_done<Outcome>([](const Result<Outcome>&) {}));
    return {};
  }

  Core& core_;
  const net::ExchangePtr exchange_;
  std::recursive_mutex mutex_;
  std::optional<Call> call_;  // Empty once answered or abandoned.
  Contender contender_;
  const Won won_;
  std::string key_;
  Revision created_;
  bool owns_key_ = false;  // It is in line, and must be removed if the call ends without winning.
  std::vector<std::unique_ptr<Watcher>> watchers_;
};

void serve_lock(Call call, v3lockpb::LockRequest& request) {
  contend(std::move(call), {request.name(), {request.lease()}},
          [](Call& winner, const Entry& entry, Revision revision) {
            v3lockpb::LockResponse reply;
            reply.mutable_header()->set_revision(revision.value);
            reply.set_key(entry.key);
            winner.reply(reply);
          });
}

void serve_unlock(Call call, v3lockpb::UnlockRequest& request) {
  commit_for(std::move(call), Txn{}.erase(request.key()), answer_with_revision);
}

}  // namespace

void contend(Call call, Contender contender, Won won) {
  std::make_shared<Contest>(std::move(call), std::move(contender), std::move(won))->start();
}

KeyRange contest_keys(const std::string& name) { return KeyRange::prefix(name + "/"); }

Range first_in_line(const std::string& name) {
  return {.keys = contest_keys(name),
          .limit = 1,
          .order = Range::Order::ascend,
          .sort_by = Range::Target::create};
}

Compare was_created_at(std::string key, Revision created) {
  return {{std::move(key)}, Compare::Target::create, Compare::Relation::equal, created.value};
}

void add_lock_methods(Methods& methods) {
  methods.unary<v3lockpb::LockRequest>("v3lockpb.Lock/Lock", "lock/lock", Access::user, serve_lock);
  methods.unary<v3lockpb::UnlockRequest>("v3lockpb.Lock/Unlock", "lock/unlock", Access::user,
                                         serve_unlock);
}

}  // namespace keelson::etcd
