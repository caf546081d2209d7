#include "store/committer.h"

#include <spdlog/spdlog.h>

#include "store/identity.h"

namespace keelson::store {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr seconds least_clock_leap{1};
constexpr size_t max_staged_bytes = size_t{8} << 20;
constexpr size_t expiries_per_batch = 1024;
constexpr seconds longest_lease_clock_pause{30};
constexpr milliseconds shortest_reopen_pause{100};
constexpr milliseconds longest_reopen_pause{3200};

}  // namespace

class Committer::Listening final : public Subscription {
 public:
  Listening(Committer& committer, std::list<Store::Listener>::iterator place)
      : committer_(committer), place_(place) {}
  ~Listening() override {
    const std::lock_guard lock(committer_.listeners_mutex_);
    committer_.listeners_.erase(place_);
  }

 private:
  Committer& committer_;
  std::list<Store::Listener>::iterator place_;
};

Committer::Committer(State& state, const StoreOptions& options)
    : state_(state),
      options_(options),
      log_(state, options),
      random_(draw_id()),
      elapsed_(options.clock->elapsed()),
      lease_clock_due_(state.lease_now() + seconds(1)),
      announced_(state.head) {
  commit_time_ = now_ = options.clock->now();
}

Result<> Committer::start(Time opened_at) {
  KEELSON_TRY(log_.open());
  const auto first_run = [&](Batch& batch) {
    if (!batch.head() && (options_.count_from_one || options_.dense)) {
      batch.start_run({1});
    } else if (!options_.dense) {
      // The earlier reading gives the first burst of writes room behind the clock.
      start_run(batch, start_above(batch.head(), std::min(opened_at, now_), random_()));
    }
  };
  auto started = write(first_run);
  if (started) set_failure(std::nullopt);  // Reports a disk with no room for the reserve.
  if (started || started.error().code != Code::disk_full) return started;
  reopen();  // With the reserve released.
  if (failure_) return fail(*failure_);
  return state_.head.load() ? Result<>() : write(first_run);
}

void Committer::commit(Jobs& jobs) {
  for (std::span rest(jobs); !rest.empty();) {
    const bool was_working = !failure_;
    size_t taken = was_working ? 0 : rest.size();
    const Result<> written = write([&](Batch& batch) {
      // A small request can write much, as a put that keeps a large value does.
      while (taken < rest.size() && writes_.bytes() < max_staged_bytes) {
        stay_behind_clock(batch);
        rest[taken++]->stage(batch);
      }
    });
    for (const auto& job : rest.first(taken)) job->finish(written ? nullptr : &written.error());
    rest = rest.subspan(taken);
    if (was_working && failure_) reopen();
  }
}

Result<> Committer::write(absl::FunctionRef<void(Batch&)> stage) {
  if (failure_) return fail(*failure_);
  if (clock_leapt()) needs_run_ = true;
  commit_time_ = needs_run_ ? now_ : std::max(commit_time_, now_);
  auto batch = std::make_unique<Batch>(state_, writes_, commit_time_,
                                       Room{options_.quota_bytes, log_.disk_low()});
  if (std::exchange(needs_run_, false) && !options_.dense && batch->head()) start_next_run(*batch);
  stage(*batch);
  if (writes_.empty()) return {};

  const Result<> appended = log_.append(writes_, batch->head());
  writes_.clear();
  if (appended) {
    publish(*batch);
    return {};
  }
  batch->roll_back();
  in_doubt_ = std::move(batch);
  set_failure(appended.error());
  return fail(appended.error().code, "{}; the write may or may not have taken effect",
              appended.error().message);
}

void Committer::publish(Batch& batch) {
  const auto changes = batch.publish();
  if (!changes) return;
  const std::lock_guard lock(listeners_mutex_);
  announced_ = changes->through;
  for (const Store::Listener& listener : listeners_) listener(changes);
}

std::unique_ptr<Subscription> Committer::subscribe(Store::Listener listener) {
  const std::lock_guard lock(listeners_mutex_);
  listener(std::make_shared<const Changes>(Changes{.through = announced_}));
  return std::make_unique<Listening>(*this,
                                     listeners_.insert(listeners_.end(), std::move(listener)));
}

void Committer::start_run(Batch& batch, Revision first) {
  batch.start_run(first);
  follows_clock_ = first <= clock_revision(now_);
}

void Committer::start_next_run(Batch& batch) {
  start_run(batch, start_above(batch.head(), now_, random_()));
}

void Committer::stay_behind_clock(Batch& batch) {
  if (!follows_clock_ || batch.head() < clock_revision(now_)) return;
  // Staging takes time too, so look again before giving up on the clock.
  if (batch.head() < clock_revision(options_.clock->now())) return;
  start_run(batch, leap_above(batch.head(), random_()));
}

// A machine that is resumed from a saved image shows only as a leap of the wall clock.
bool Committer::clock_leapt() {
  const auto before = options_.clock->elapsed();
  const Time now = options_.clock->now();
  const auto after = options_.clock->elapsed();
  // A thread that was held up between its readings cannot tell; the next reading will.
  if (after - before > milliseconds(100)) return false;
  const std::lock_guard lock(clock_mutex_);
  const auto drift = (now - std::exchange(now_, now)) - (after - std::exchange(elapsed_, after));
  if (drift > least_clock_leap) leapt_at_ = after;
  return std::chrono::abs(drift) > least_clock_leap;
}

std::optional<Time> Committer::trusted_time(seconds span) const {
  const std::lock_guard lock(clock_mutex_);
  if (leapt_at_ && elapsed_ - *leapt_at_ < span) return std::nullopt;
  return now_;
}

void Committer::outrun(Batch& batch, Revision cursor) {
  if (has_outrun_ || options_.dense || cursor.previous() <= batch.head() ||
      !is_credible(cursor, batch.head())) {
    return;
  }
  has_outrun_ = true;
  spdlog::warn("a watcher asks for revision {} and the head is {}: starting a run above it", cursor,
               batch.head());
  start_run(batch, std::max(clock_revision(now_), leap_above(cursor, random_())));
}

Result<> Committer::start_run_above(Batch& batch, Revision known) {
  if (known <= batch.head()) return {};
  if (!can_start_above(known))
    return fail(Code::invalid_argument, "revision {} is too high", known);
  start_run(batch, start_above(known, now_, random_()));
  return {};
}

void Committer::set_failure(std::optional<Error> failure) {
  if (failure && (!failure_ || failure_->message != failure->message)) {
    spdlog::error("the store refuses writes until it has reopened: {}", failure->message);
  }
  failure_ = std::move(failure);
  const Error* reported = failure_ ? &*failure_ : log_.disk_low();
  const std::lock_guard lock(state_.mutex);
  state_.counters.failure = reported != nullptr ? std::optional(*reported) : std::nullopt;
}

void Committer::reopen() {
  reopen_pause_ = std::clamp(reopen_pause_ * 2, shortest_reopen_pause, longest_reopen_pause);
  const Result<bool> survived = log_.open();
  reopen_at_ = std::chrono::steady_clock::now() + reopen_pause_;
  if (!survived) return set_failure(survived.error());

  if (const auto batch = std::move(in_doubt_)) {
    if (*survived) {
      batch->roll_forward();
      publish(*batch);
    } else {
      has_outrun_ = false;
    }
  }
  // The lost batch's revisions were never seen, and the clock or a leap is past them all the same.
  failure_.reset();
  needs_run_ = true;
  if (!write([](Batch&) {})) return;
  reopen_pause_ = {};
  set_failure(std::nullopt);
  spdlog::info("the store has reopened");
}

milliseconds Committer::tick() {
  constexpr milliseconds usual_pause{250};
  if (!failure_) {
    if (const Result<> working = log_.check_background(); !working) set_failure(working.error());
  }
  if (failure_ && std::chrono::steady_clock::now() >= reopen_at_) reopen();
  if (failure_) return shortest_reopen_pause;

  if (log_.disk_low() != nullptr) {
    log_.take_reserve();
    set_failure(std::nullopt);
  }
  save_lease_clock();
  return expire_leases() ? milliseconds{} : usual_pause;
}

// Also notices a leap of the clock on an idle store. Returns whether more may be due.
bool Committer::expire_leases() {
  std::vector<LeaseId> due;
  {
    const std::lock_guard lock(state_.mutex);
    due = state_.leases.due(state_.lease_now(), expiries_per_batch);
  }
  const Result<> written = write([&](Batch& batch) {
    for (const LeaseId id : due) {
      stay_behind_clock(batch);
      batch.expire(id);
    }
  });
  return written && due.size() == expiries_per_batch;
}

// Soon after opening and then more seldom, so that even a store that keeps crashing counts at
// least half of its time.
void Committer::save_lease_clock() {
  const LeaseTime now = state_.lease_now();
  if (now < lease_clock_due_) return;
  lease_clock_due_ = now + lease_clock_pause_;
  lease_clock_pause_ = std::min<LeaseTime>(lease_clock_pause_ * 2, longest_lease_clock_pause);
  std::unique_lock lock(state_.mutex);
  if (!state_.leases.has_saved_deadlines()) return;
  lock.unlock();
  std::ignore = write([](Batch& batch) { batch.save_lease_clock(); });
}

void Committer::stop() {
  lease_clock_due_ = {};
  save_lease_clock();
  log_.sync_mark();
}

}  // namespace keelson::store
