#include "controllers/runtime/runner.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "controllers/runtime/pass.h"
#include "controllers/runtime/sweep.h"

namespace keelson::controllers {
namespace {

// However many objects go, they bring at most one sweep in this time.
constexpr std::chrono::seconds prompted_sweep_interval{1};

// The cache may still hold, for another controller, what this one no longer keeps.
bool has_vanished(const Input& subject, const Change& change) {
  return change.before && keeps(subject, *change.before) &&
         (!change.after || change.after->metadata.uid != change.before->metadata.uid ||
          !keeps(subject, *change.after));
}

std::optional<Duration> earlier_of(std::optional<Duration> one, std::optional<Duration> other) {
  return one && other ? std::min(one, other) : one ? one : other;
}

}  // namespace

Runner::Runner(Binding& binding)
    : binding_(binding),
      setup_(binding.setup()),
      backoff_{setup_.min_backoff, setup_.max_backoff},
      queue_(backoff_),
      stats_{.name = binding.name()} {}

Duration Runner::elapsed() const { return binding_.services().options.clock->elapsed(); }

void Runner::begin_round() {
  // Changes are heard from here on, so the list below misses none.
  std::unique_lock lock(mutex_);
  begun_ = true;
  lock.unlock();
  const std::vector<Item> items = binding_.all_items();
  lock.lock();
  for (const Item& item : items) queue_.add_to_round(item);
  ask_for_sweep(elapsed());
  if (setup_.resync > Duration()) resync_at_ = elapsed() + setup_.resync;
  rouse();
}

bool Runner::has_begun() const {
  const std::lock_guard lock(mutex_);
  return begun_;
}

void Runner::changed(const Input& input, const Cache& cache, std::span<const Applied> changes) {
  if (!has_begun()) return;
  std::vector<Item> woken;
  std::vector<Revision> causes;
  std::vector<ObjectPtr> vanished;
  for (const auto& [change, revision] : changes) {
    binding_.route(input, cache, change, nullptr, woken);
    causes.resize(woken.size(), revision);
    if (&input == &binding_.subject_input() && has_vanished(input, change)) {
      vanished.push_back(change.before);
    }
  }
  if (woken.empty()) return;

  const std::lock_guard lock(mutex_);
  for (size_t i = 0; i < woken.size(); ++i) queue_.add(woken[i], causes[i]);
  for (ObjectPtr& last : vanished) {
    const Item item{&cache, last->metadata.key()};
    gone_[item].push_back(std::move(last));
    queue_.add(item);
  }
  rouse();
}

void Runner::wake(const Key* key) {
  if (!has_begun()) return;
  std::vector<Item> items;
  if (key == nullptr) {
    items = binding_.all_items();
  } else {
    const auto caches = binding_.services().informers.caches_of(binding_.subject_input());
    for (const Cache* cache : *caches) items.push_back({cache, *key});
  }
  const std::lock_guard lock(mutex_);
  for (const Item& item : items) queue_.add(item);
  rouse();
}

void Runner::post(Task task) {
  const std::lock_guard lock(mutex_);
  if (stopping_) return;
  tasks_.push_back(std::move(task));
  rouse();
}

void Runner::finish_pass(const Item& item, PassReport report) {
  const Duration now = elapsed();
  const std::lock_guard lock(mutex_);
  ++stats_.passes;
  stats_.steps += report.steps;
  if (report.outcome.kind == PassOutcome::Kind::conflict) ++stats_.conflicts;
  if (report.outcome.kind == PassOutcome::Kind::failed) {
    ++(report.is_blocked ? stats_.blocked : stats_.failures);
    stats_.last_failure = std::move(report.failure);
  }
  // The caller is a worker, and looks for work and timers next.
  queue_.finish(item, std::move(report.outcome), now);
}

void Runner::finish_sweep(SweepReport report) {
  const std::lock_guard lock(mutex_);
  sweeping_ = false;
  ++stats_.sweeps;
  stats_.steps += report.removed;
  if (report.left) {
    std::ranges::sort(*report.left);
    for (const std::string& stray : *report.left) {
      if (std::ranges::binary_search(stats_.strays, stray)) continue;
      spdlog::warn("controller {}: {} has no owner; it is kept", stats_.name, stray);
    }
    stats_.strays = std::move(*report.left);
  }
  if (!report.failure.empty()) {
    if (report.failure != stats_.last_failure) {
      spdlog::warn("controller {}: {}", stats_.name, report.failure);
    }
    ++stats_.failures;
    stats_.last_failure = report.failure;
  }
  // A removal counts only once a survey has confirmed it.
  const bool is_clean = report.removed == 0 && report.failure.empty() && !report.is_cut_short;
  sweep_setbacks_ = is_clean ? 0 : sweep_setbacks_ + 1;
  if (!is_clean) ask_for_sweep(elapsed() + backoff_.after(sweep_setbacks_));
  next_prompted_sweep_ = elapsed() + prompted_sweep_interval;
}

void Runner::ask_for_sweep(Duration at) { sweep_at_ = earlier_of(sweep_at_, at); }

bool Runner::may_start() const { return binding_.may_act(binding_.tenure()); }

bool Runner::has_work() const {
  const Services& services = binding_.services();
  return !tasks_.empty() ||
         (queue_.queued() > 0 && std::cmp_less(queue_.running(), setup_.max_passes) &&
          services.may_act(services.epoch));
}

std::optional<Duration> Runner::next_due() const {
  if (!may_start()) return std::nullopt;
  const bool may_sweep = !sweeping_ && !queue_.is_in_round();
  return earlier_of(earlier_of(queue_.next_timer(), resync_at_),
                    may_sweep ? sweep_at_ : std::nullopt);
}

Runner::Task Runner::take_work() {
  // Passes that have begun come first, so that few are in flight.
  if (!tasks_.empty()) {
    Task task = std::move(tasks_.front());
    tasks_.pop_front();
    return task;
  }
  if (const auto due = next_due(); due && *due <= elapsed()) {
    const Duration now = elapsed();
    queue_.fire_timers(now);
    if (resync_at_ && *resync_at_ <= now) {
      resync_at_.reset();
      return [this] { begin_round(); };
    }
    if (sweep_at_ && *sweep_at_ <= now && !sweeping_ && !queue_.is_in_round()) {
      sweep_at_.reset();
      sweeping_ = true;
      return [this] { run_sweep(*this); };
    }
  }
  if (!has_work()) return nullptr;
  WorkQueue::Taken taken = *queue_.take();
  std::vector<ObjectPtr> gone;
  if (auto entry = gone_.extract(taken.item)) gone = std::move(entry.mapped());
  // No sooner, since a pass that was in flight when its object went may yet have made something.
  if (!gone.empty()) ask_for_sweep(next_prompted_sweep_);
  return [this, taken = std::move(taken), gone = std::move(gone), passes = may_start()]() mutable {
    for (const ObjectPtr& last : gone) binding_.forget(last->metadata);
    if (passes) return run_pass(*this, std::move(taken));
    // Between terms the queue is only emptied, or it would keep every object that was ever deleted.
    // The next term begins with a round.
    binding_.readers(nullptr).remove(taken.item);
    const std::lock_guard lock(mutex_);
    queue_.finish(taken.item, {}, elapsed());
  };
}

void Runner::run(Task task, std::unique_lock<std::mutex>& lock) {
  lock.unlock();
  const auto start = std::chrono::steady_clock::now();
  std::exchange(task, nullptr)();
  const auto spent = std::chrono::steady_clock::now() - start;
  lock.lock();
  stats_.busy += std::chrono::round<Duration>(spent);
}

bool Runner::run_one() {
  std::unique_lock lock(mutex_);
  Task task = take_work();
  if (!task) return false;
  run(std::move(task), lock);
  return true;
}

void Runner::work() {
  std::unique_lock lock(mutex_);
  is_roused_ = false;
  while (!stopping_) {
    if (Task task = take_work()) {
      // This task may be slow, so another thread sees to the rest, and to the timers.
      const auto due = next_due();
      if (has_work() || (due && (alarms_.empty() || *due < *alarms_.begin()))) rouse();
      run(std::move(task), lock);
      continue;
    }
    ++idle_;
    if (const auto due = next_due()) {
      const auto alarm = alarms_.insert(*due);
      wake_.wait_for(lock, *due - elapsed());
      alarms_.erase(alarm);
    } else {
      wake_.wait(lock);
    }
    --idle_;
    is_roused_ = false;
  }
}

void Runner::rouse() {
  if (is_roused_ || stopping_) return;
  if (binding_.services().options.mode != RuntimeOptions::Mode::threads) return;
  if (idle_ > 0) {
    is_roused_ = true;
    wake_.notify_one();
  } else if (std::cmp_less(threads_.size(), setup_.workers)) {
    is_roused_ = true;
    threads_.emplace_back([this] { work(); });
  }
}

std::optional<Duration> Runner::next_timer() const {
  const std::lock_guard lock(mutex_);
  const auto due = next_due();
  return due ? std::optional(std::max(Duration(), *due - elapsed())) : std::nullopt;
}

ControllerStats Runner::stats() const {
  const std::lock_guard lock(mutex_);
  ControllerStats stats = stats_;
  stats.queued = queue_.queued();
  stats.running = queue_.running();
  stats.failing = queue_.failing();
  return stats;
}

void Runner::stop() {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  const std::deque<Task> dropped = std::exchange(tasks_, {});
  std::vector<std::thread> threads = std::exchange(threads_, {});
  lock.unlock();
  wake_.notify_all();
  for (std::thread& thread : threads) thread.join();
}

}  // namespace keelson::controllers
