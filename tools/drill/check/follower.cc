#include "tools/drill/check/follower.h"

#include <algorithm>

#include "tools/drill/report/text.h"

namespace keelson::drill {
namespace {

constexpr int polls_per_reconnection = 40;

}  // namespace

LoadFollower::LoadFollower(LoadStage& stage, std::string name, Habits habits)
    : stage_(stage), name_(std::move(name)), habits_(habits), dice_(stage.options.seed, name_) {}

void LoadFollower::step() {
  const std::lock_guard lock(mutex_);
  if (!watcher_ && (held_ || sleeps() || !connect())) return;
  // It polls only when woken, so a lost wake-up shows as a watcher that never catches up.
  if (stage_.ledger.is_backlogged() || !woken_.exchange(false)) return;
  poll();
  if (watcher_ && !habits_.is_cache && !held_ && dice_.below(polls_per_reconnection) == 0) {
    watcher_.reset();
  }
}

void LoadFollower::begin_going_back(Setback::How how) {
  const std::lock_guard lock(mutex_);
  held_ = true;
  may_be_cut_off_ |= how != Setback::How::rewind;
  if (habits_.oversleeps) {
    watcher_.reset();
    away_ = true;
  }
}

void LoadFollower::end_going_back(Setback::How how, const KeyState& state, Revision revision) {
  const std::lock_guard lock(mutex_);
  poll();  // What the old server sent must not be taken for the new one's.
  judged_ = std::min(judged_, revision);
  if (how == Setback::How::rewind || !cursor_) return;
  lost_future_.clear();
  for (const auto& [key, entry] : copy_) {
    const std::optional<Entry> now = find_key(state, key);
    if (!is_receipt(key) || author_of(entry) <= author_of(now)) continue;
    lost_future_ = {fmt::format("{} had seen {}", name_, describe(key, entry)),
                    fmt::format("at {}, the store had gone back to {}",
                                format_moment(stage_.history.now()), describe(key, now))};
  }
}

void LoadFollower::go_on() {
  const std::lock_guard lock(mutex_);
  held_ = false;
}

bool LoadFollower::is_asleep() const {
  const std::lock_guard lock(mutex_);
  return sleeps();
}

void LoadFollower::wake_up() {
  const std::lock_guard lock(mutex_);
  away_ = false;
}

bool LoadFollower::has_reached(Revision revision) const {
  const std::lock_guard lock(mutex_);
  return cursor_ && judged_ >= revision && lost_future_.empty();
}

void LoadFollower::finish(Revision last_write, const Glimpse& last) {
  const std::lock_guard lock(mutex_);
  watcher_.reset();
  if (!lost_future_.empty()) {
    report_stale(fmt::format("it still waits for the revisions after {}", cursor_));
  } else if (judged_ < last_write) {
    stage_.findings.report(Checker::watches,
                           {fmt::format("{} never caught up", name_),
                            {fmt::format("the last write has revision {}", last_write),
                             fmt::format("{} later, {} is at revision {}",
                                         format_length(stage_.options.patience), name_, judged_)}});
  }
  if (!habits_.is_cache) return;
  stage_.findings.judged(Checker::caches);
  for (const std::string& key : keys_of(copy_, last.state)) {
    if (find_key(copy_, key) == find_key(last.state, key)) continue;
    return stage_.findings.report(
        Checker::caches, {fmt::format("{} differs from the store at the end", name_),
                          {"the store has " + describe(key, find_key(last.state, key)),
                           fmt::format("{} has {}", name_, describe(key, find_key(copy_, key)))}});
  }
}

// It does not wait for revisions that are further off than the load has ever come.
bool LoadFollower::sleeps() const {
  const int64_t ahead = cursor_.value - stage_.ledger.latest().revision.value;
  return away_ && ahead >= 0 && ahead <= stage_.ledger.acknowledged();
}

Result<> LoadFollower::connect() {
  away_ = false;
  if (!cursor_) {
    KEELSON_LET(listed, stage_.list(name_));
    copy_ = std::move(listed.state);
    cursor_ = judged_ = listed.revision;
    may_be_cut_off_ = false;
    stage_.history.count("lists by watchers");
  }
  KEELSON_LET(watcher, stage_.kv.watch({.keys = stage_.keys.all(), .start = cursor_.next()},
                                       [this] { woken_ = true; }));
  watcher_ = std::move(watcher);
  woken_ = true;
  stage_.history.count("watches started");
  return {};
}

void LoadFollower::poll() {
  while (watcher_) {
    const Result<WatchUpdate> update = watcher_->poll();
    if (!update) return watcher_.reset();
    take(*update);
    if (update->compacted) return on_compacted();
    if (!update->more) return;
  }
}

void LoadFollower::take(const WatchUpdate& update) {
  Delivery delivery{name_, stage_.history.now(), judged_};
  Revision reached = cursor_;
  for (const auto& batch : update.batches) {
    for (const Event* event : batch->events) {
      const Entry entry = stage_.keys.to_model(event->entry);
      if (entry.mod_revision <= cursor_ || entry.mod_revision < reached) {
        stage_.findings.report(
            Checker::watches,
            {fmt::format("{} got an event out of order, or twice", name_),
             {fmt::format("it had been told of revision {}", reached),
              fmt::format("at {}, it was told of {} at revision {}", format_moment(delivery.at),
                          entry.key, entry.mod_revision)}});
      }
      reached = std::max(reached, entry.mod_revision);
      set_key(copy_, entry.key,
              event->type == Event::Type::put ? std::optional(entry) : std::nullopt);
      delivery.events.push_back({event->type, entry});
    }
  }
  if (!update.compacted) reached = std::max(reached, update.through);
  if (reached == cursor_ && delivery.events.empty()) return;

  if (!delivery.events.empty() && !held_) {
    if (!lost_future_.empty()) {
      report_stale(fmt::format("at {}, it resumed after revision {} and was sent revision {}",
                               format_moment(delivery.at), cursor_,
                               delivery.events.front().entry.mod_revision));
    }
    stage_.history.count("events", std::ssize(delivery.events));
  }
  cursor_ = judged_ = delivery.through = reached;
  if (habits_.is_cache) {
    stage_.ledger.compare(Checker::caches, {name_, delivery.at, KeyRange::all(), reached, copy_});
  }
  stage_.ledger.deliver(std::move(delivery));
}

void LoadFollower::on_compacted() {
  if (!may_be_cut_off_ && stage_.compacted.load() <= cursor_) {
    stage_.findings.report(Checker::watches,
                           {fmt::format("{} could not resume", name_),
                            {fmt::format("at {}, it was told that the revisions after {} are gone",
                                         format_moment(stage_.history.now()), cursor_),
                             "nothing had compacted them, and the store had not gone back"}});
  }
  watcher_.reset();
  cursor_ = judged_ = {};
  lost_future_.clear();
}

void LoadFollower::report_stale(const std::string& then) {
  std::vector<std::string> evidence = std::exchange(lost_future_, {});
  evidence.push_back(then);
  stage_.findings.report(
      Checker::watches,
      {fmt::format("stale watcher: {} saw writes that were undone, and was never told", name_),
       std::move(evidence)});
}

}  // namespace keelson::drill
