#include "controllers/set/hook_runner.h"

#include <algorithm>
#include <utility>

namespace keelson::set {

void HookRunner::start(const Key& set, Job job, Time now, const controllers::Waker& waker) {
  std::jthread earlier;  // Joined once the lock is free.
  std::unique_lock lock(mutex_);
  Attempt& attempt = attempts_[set];
  if (attempt.id != job.id || attempt.is_cancelled) attempt = {.id = job.id};
  attempt.started = now;
  attempt.is_running = true;
  auto work = [this, set, job = std::move(job), waker](const std::stop_token& stop) {
    finish(set, run_job(job, options_, stop));
    waker.wake(set);
  };
  if (options_.hooks_in_background) {
    earlier = std::exchange(threads_[set], std::jthread(std::move(work)));
    return;
  }
  lock.unlock();
  work({});
}

void HookRunner::finish(const Key& set, Outcome outcome) {
  const std::lock_guard lock(mutex_);
  const auto found = attempts_.find(set);
  if (found == attempts_.end()) return;
  Attempt& attempt = found->second;
  attempt.is_running = false;
  attempt.failures = outcome.failure.empty() ? 0 : attempt.failures + 1;
  attempt.outcome = std::move(outcome);
  attempt.ended.reset();
}

std::optional<Attempt> HookRunner::look(const Key& set, Time now) {
  const std::lock_guard lock(mutex_);
  const auto found = attempts_.find(set);
  if (found == attempts_.end()) return std::nullopt;
  Attempt& attempt = found->second;
  if (attempt.is_cancelled && !attempt.is_running) return std::nullopt;
  // If the clock was set back, nothing should wait for it to catch up.
  if (attempt.outcome) attempt.ended = std::min(attempt.ended.value_or(now), now);
  return attempt;
}

void HookRunner::cancel(const Key& set) {
  std::unique_lock lock(mutex_);
  attempts_[set].is_cancelled = true;
  std::stop_source stop = threads_[set].get_stop_source();
  lock.unlock();
  stop.request_stop();
}

void HookRunner::cancel_all() {
  std::unique_lock lock(mutex_);
  const std::map<Key, Attempt> attempts = attempts_;
  lock.unlock();
  for (const auto& [set, attempt] : attempts) cancel(set);
}

void HookRunner::forget(const Key& set) {
  std::unique_lock lock(mutex_);
  attempts_.erase(set);
  const auto thread = threads_.extract(set);
  lock.unlock();
}

}  // namespace keelson::set
