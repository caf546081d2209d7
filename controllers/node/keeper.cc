#include "controllers/node/keeper.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <utility>

#include "controllers/node/timing.h"
#include "store/disk.h"

namespace keelson::node {
namespace {

// News that comes faster than this shares a heartbeat.
constexpr std::chrono::milliseconds shortest_pause(20);
// While programs are being evicted, someone is waiting.
constexpr std::chrono::milliseconds eager_pause(250);

}  // namespace

Keeper::Keeper(KeeperOptions options)
    : options_(std::move(options)),
      lease_path_(std::filesystem::absolute(node_directory(options_.data_dir) / "lease")),
      machine_(options_.identity.machine()),
      boot_(shim::boot_id()) {}

Result<> Keeper::start() {
  if (!options_.link) return fail(Code::invalid_argument, "a node needs a link to its leader");
  KEELSON_TRY(options_.identity.save(options_.data_dir));
  const std::lock_guard lock(mutex_);
  // An agent that comes back in time carries on the same lease, and its programs notice nothing.
  lease_ = shim::read_lease(lease_path_).value_or(shim::LeaseRecord{});
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  return {};
}

void Keeper::nudge() {
  const std::lock_guard lock(mutex_);
  is_nudged_ = true;
  changed_.notify_all();
}

int64_t Keeper::next_stamp() {
  timespec now{};
  ::clock_gettime(CLOCK_BOOTTIME, &now);
  stamp_ = std::max(stamp_ + 1, int64_t{now.tv_sec} * 1'000'000 + now.tv_nsec / 1000);
  return stamp_;
}

Message Keeper::next_message() {
  return {
      .node = options_.identity.name, .machine = machine_, .boot = boot_, .stamp = next_stamp()};
}

bool Keeper::is_in_touch() const {
  return is_accepted_ && (needs_no_lease_ || shim::boot_millis() < lease_.until_ms);
}

shim::Fence Keeper::current_fence() const {
  return {lease_path_, lease_.until_ms, lease_.grace_ms};
}

bool Keeper::note_alive(const Key& key, bool fenced, int64_t token) {
  const std::lock_guard lock(mutex_);
  Held& held = held_[key];
  if (fenced && !held.fenced) {
    is_nudged_ = true;
    changed_.notify_all();
  }
  held = {
      .fenced = fenced, .is_known_fenced = fenced && held.is_known_fenced, .touched = next_stamp()};
  highest_token_ = std::max(highest_token_, token);
  return held.is_known_fenced;
}

void Keeper::note_dead(const Key& key) {
  const std::lock_guard lock(mutex_);
  held_.erase(key);
}

Result<Permit> Keeper::refuse(const Key& key, Refusal refusal) {
  const auto failure = fail(Code::unavailable, "{}", refusal.message);
  if (refused_.insert_or_assign(key, std::move(refusal)).second) {
    is_nudged_ = true;
    changed_.notify_all();
  }
  return failure;
}

Result<Permit> Keeper::claim(const Key& key, Revision version, bool fenced,
                             const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  // Just after a start, the first answer is a moment away.
  if (!fences_) changed_.wait_for(lock, stop, timeout_, [&] { return fences_.has_value(); });
  if (!is_in_touch()) {
    return refuse(key, {"NoLease", fmt::format("node {} has no lease{}{}", options_.identity.name,
                                               trouble_.empty() ? "" : ": ", trouble_)});
  }
  // Noted before the stamp is taken, so that no later heartbeat leaves it out.
  const auto earlier = held_.extract(key);
  held_[key] = {.fenced = fenced, .claiming = true};
  Message message = next_message();
  message.claim = Hold{key.ns, key.name, fenced};
  message.version = version.value;
  // Of a lease that began before the grant. One that is won later says nothing about this grant.
  const shim::Fence fence = fenced ? current_fence() : shim::Fence{};
  const Millis timeout = timeout_;
  lock.unlock();

  const Result<Answer> answer = options_.link(message, timeout, stop);
  lock.lock();
  if (!answer || !answer->refusal.empty()) {
    held_.erase(key);
    if (earlier) held_[key] = earlier.mapped();
    if (answer) return refuse(key, {answer->refusal, answer->why});
    return refuse(key, {"NoLease", "the leader cannot be asked: " + answer.error().message});
  }
  refused_.erase(key);
  held_[key].is_known_fenced = fenced;
  highest_token_ = std::max(highest_token_, answer->token);
  return Permit{answer->token, fence};
}

void Keeper::settle(const Key& key) {
  const std::lock_guard lock(mutex_);
  const auto found = held_.find(key);
  if (found == held_.end()) return;
  found->second.claiming = false;
  found->second.touched = next_stamp();
}

void Keeper::release(const Key& key, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  held_.erase(key);
  refused_.erase(key);
  if (!is_in_touch()) return;
  Message message = next_message();
  message.release = Hold{key.ns, key.name};
  const Millis timeout = timeout_;
  lock.unlock();
  if (!options_.link(message, timeout, stop)) nudge();
}

void Keeper::forget(const Key& key) {
  const std::lock_guard lock(mutex_);
  refused_.erase(key);
  if (!held_.contains(key)) return;
  is_nudged_ = true;
  changed_.notify_all();
}

Standing Keeper::standing() const {
  const std::lock_guard lock(mutex_);
  return {is_in_touch(), fences_};
}

std::optional<Refusal> Keeper::refusal(const Key& key) const {
  const std::lock_guard lock(mutex_);
  const auto found = refused_.find(key);
  return found == refused_.end() ? std::nullopt : std::optional(found->second);
}

shim::Fence Keeper::fence() const {
  const std::lock_guard lock(mutex_);
  return current_fence();
}

void Keeper::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    const auto began = std::chrono::steady_clock::now();
    const std::optional<Millis> pause = beat(stop);
    std::unique_lock lock(mutex_);
    const auto is_nudged = [&] { return is_nudged_; };
    if (is_accepted_) changed_.wait_until(lock, stop, began + shortest_pause, [] { return false; });
    if (pause) {
      changed_.wait_until(lock, stop, began + *pause, is_nudged);
    } else {
      changed_.wait(lock, stop, is_nudged);
    }
  }
}

std::optional<Keeper::Millis> Keeper::beat(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  is_nudged_ = false;
  Message message = next_message();
  Report& report = message.report.emplace(Report{options_.facts, {}, highest_token_});
  report.holds.reserve(held_.size());
  for (const auto& [key, held] : held_)
    report.holds.push_back({key.ns, key.name, held.fenced, held.claiming});
  const Millis timeout = timeout_;
  lock.unlock();

  // The lease counts from before the leader can have heard, however long the answer takes.
  const int64_t sent_ms = shim::boot_millis();
  const Result<Answer> answer = options_.link(message, timeout, stop);
  if (stop.stop_requested()) return std::nullopt;
  if (!answer) return take_failure(answer.error());
  disowned_since_ms_ = 0;
  failures_ = 0;
  const std::optional<Millis> pause = take_answer(*answer, sent_ms);
  if (answer->refusal.empty()) confirm_fences(report);
  return pause;
}

void Keeper::confirm_fences(const Report& report) {
  for (const Hold& hold : report.holds) {
    if (!hold.fenced || hold.claiming) continue;
    std::unique_lock lock(mutex_);
    const auto found = held_.find(hold.key());
    if (found == held_.end() || !found->second.fenced) continue;
    if (std::exchange(found->second.is_known_fenced, true)) continue;
    lock.unlock();
    options_.wake(hold.key());
  }
}

std::optional<Keeper::Millis> Keeper::take_answer(const Answer& answer, int64_t sent_ms) {
  const bool is_accepted = answer.refusal.empty();
  std::unique_lock lock(mutex_);
  const Standing before{is_in_touch(), fences_};
  is_accepted_ = is_accepted;
  if (is_accepted) {
    renew(answer, sent_ms);
  } else {
    complain(answer.why);
  }
  const bool is_news = before.in_touch != is_in_touch() || before.fences != fences_;
  std::vector<Key> refused;
  refused.reserve(refused_.size());
  for (const auto& [key, refusal] : refused_) refused.push_back(key);
  const std::optional<Millis> usual =
      needs_no_lease_ && is_accepted && refused.empty() ? std::nullopt : std::optional(renew_);
  changed_.notify_all();
  lock.unlock();

  if (!is_accepted) {
    evict_all(Millis(answer.grace_ms));
    return usual;
  }
  // Without a lease or a fence, nothing that a pass has seen is changed by the first answer.
  if (is_news && answer.lease_ms != 0) options_.wake(std::nullopt);
  for (const Key& key : refused) options_.wake(key);
  std::vector<Key> unwanted;
  unwanted.reserve(answer.unwanted.size());
  for (const Hold& hold : answer.unwanted) unwanted.push_back(hold.key());
  evict(unwanted, std::nullopt);
  return unwanted.empty() ? usual : std::min(eager_pause, usual.value_or(eager_pause));
}

void Keeper::renew(const Answer& answer, int64_t sent_ms) {
  fences_ = answer.fences;
  needs_no_lease_ = answer.lease_ms == 0;
  if (needs_no_lease_) return trouble_.clear();
  renew_ = Millis(answer.renew_ms);
  timeout_ = Millis(answer.lease_ms) / 5;
  const int64_t now = shim::boot_millis();
  const shim::LeaseRecord renewed{.since_ms = now < lease_.until_ms ? lease_.since_ms : now,
                                  .until_ms = sent_ms + answer.lease_ms,
                                  .grace_ms = answer.grace_ms};
  if (!shim::write_lease(lease_path_, renewed)) {
    return complain(system_failure(errno, "write", lease_path_).value().message);
  }
  lease_ = renewed;
  if (!std::exchange(trouble_, {}).empty()) spdlog::info("this node has its lease again");
}

// A server that is out of reach says nothing about what should run. One that goes on refusing the
// credential has revoked this node or forgotten it, and will start its programs elsewhere.
Keeper::Millis Keeper::take_failure(const Error& error) {
  std::unique_lock lock(mutex_);
  // A leader that has just started is not ready for a moment.
  constexpr int quiet_failures = 3;
  if (++failures_ > quiet_failures) complain(error.message);
  const Millis renew = renew_;
  const Millis grace = lease_.grace_ms > 0 ? Millis(lease_.grace_ms) : Timing().grace;
  const Millis patience = 2 * timeout_;
  lock.unlock();

  if (error.code != Code::unauthenticated) {
    disowned_since_ms_ = 0;
  } else if (disowned_since_ms_ == 0) {
    disowned_since_ms_ = shim::boot_millis();
  } else if (Millis(shim::boot_millis() - disowned_since_ms_) >= patience) {
    evict_all(grace);
  }
  return renew / 4;
}

void Keeper::evict(const std::vector<Key>& keys, std::optional<Millis> grace) {
  for (const Key& key : keys) {
    std::unique_lock lock(mutex_);
    const int64_t looked = next_stamp();
    lock.unlock();
    if (options_.evict(key, grace)) continue;
    lock.lock();
    const auto found = held_.find(key);
    if (found == held_.end() || found->second.claiming || found->second.touched > looked) continue;
    held_.erase(found);
    is_nudged_ = true;
  }
}

void Keeper::evict_all(Millis grace) {
  std::vector<Key> keys;
  std::unique_lock lock(mutex_);
  keys.reserve(held_.size());
  for (const auto& [key, held] : held_) keys.push_back(key);
  lock.unlock();
  evict(keys, grace);
}

void Keeper::complain(const std::string& trouble) {
  if (std::exchange(trouble_, trouble) == trouble) return;
  spdlog::warn("this node cannot renew its lease: {}", trouble);
}

}  // namespace keelson::node
