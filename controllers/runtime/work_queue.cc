#include "controllers/runtime/work_queue.h"

#include <algorithm>
#include <utility>

namespace keelson::controllers {
namespace {

// Past this many wake-ups during one pass, they count as someone else's.
constexpr size_t max_causes = 64;
constexpr int max_doublings = 24;

}  // namespace

std::chrono::microseconds Backoff::after(int setbacks) const {
  return std::min(max, min * (int64_t{1} << std::clamp(setbacks - 1, 0, max_doublings)));
}

void WorkQueue::add(const Item& item, Revision cause) {
  wake(*entries_.try_emplace(item).first, cause);
}

void WorkQueue::add_to_round(const Item& item) {
  Entry& entry = *entries_.try_emplace(item).first;
  if (!std::exchange(entry.second.joins_round, true)) ++round_;
  wake(entry, {});
}

void WorkQueue::wake(Entry& entry, Revision cause) {
  State& state = entry.second;
  if (!state.running) {
    if (!std::ranges::binary_search(state.own_writes, cause)) enqueue(entry);
  } else if (state.causes.size() < max_causes) {
    state.causes.push_back(cause);
  } else {
    state.causes.back() = {};
  }
}

void WorkQueue::enqueue(Entry& entry) {
  State& state = entry.second;
  if (state.timer) timers_.erase(*std::exchange(state.timer, std::nullopt));
  if (!std::exchange(state.queued, true)) ready_.push_back(&entry);
}

void WorkQueue::fire_timers(Instant now) {
  while (!timers_.empty() && timers_.begin()->first.first <= now) enqueue(*timers_.begin()->second);
}

std::optional<WorkQueue::Taken> WorkQueue::take() {
  if (ready_.empty()) return std::nullopt;
  auto& [item, state] = *ready_.front();
  ready_.pop_front();
  state.queued = false;
  state.running = true;
  state.runs_round = std::exchange(state.joins_round, false);
  ++running_;
  return Taken{item, state.setbacks, state.failing};
}

void WorkQueue::finish(const Item& item, PassOutcome outcome, Instant now) {
  const auto found = entries_.find(item);
  invariant(found != entries_.end() && found->second.running, "only a running pass can finish");
  State& state = found->second;
  state.running = false;
  --running_;
  if (std::exchange(state.runs_round, false)) --round_;
  const bool done = outcome.kind == PassOutcome::Kind::done;
  if (outcome.kind != PassOutcome::Kind::conflict) {
    failing_ += static_cast<size_t>(!done);
    failing_ -= static_cast<size_t>(std::exchange(state.failing, !done));
  }

  const bool checks_steps = done && outcome.fingerprint != 0 && !outcome.delay;
  const bool repeats = checks_steps && outcome.fingerprint == state.fingerprint;
  state.fingerprint = outcome.fingerprint;
  state.setbacks = done && !repeats ? 0 : std::min(state.setbacks, max_doublings) + 1;
  state.own_writes = done ? std::vector<Revision>() : std::move(outcome.writes);
  std::ranges::sort(state.own_writes);

  std::optional<Instant> delay = outcome.delay;
  if (state.setbacks > 0) {
    delay = std::min(backoff_.after(state.setbacks), delay.value_or(backoff_.max));
    delay = std::max(*delay, backoff_.min);
  }
  if (checks_steps && !repeats) enqueue(*found);
  for (const Revision cause : std::exchange(state.causes, {})) wake(*found, cause);
  if (state.queued) return;
  if (delay) {
    state.timer = {now + *delay, ++timers_made_};
    timers_.emplace(*state.timer, &*found);
  } else {
    entries_.erase(found);
  }
}

std::optional<WorkQueue::Instant> WorkQueue::next_timer() const {
  if (timers_.empty()) return std::nullopt;
  return timers_.begin()->first.first;
}

}  // namespace keelson::controllers
