#include "watch/hub.h"

#include <atomic>

#include "watch/fanout.h"

namespace keelson {
namespace watch {
namespace {

// How much of the log one step of catching up examines.
constexpr size_t history_step_bytes = 512 << 10;

struct Shared {
  explicit Shared(Store& store, WatchHubOptions options) : store(store), fanout(options) {}

  Store& store;
  std::mutex mutex;  // Guards the fanout, and every inbox.
  Fanout fanout;
  std::atomic<size_t> watchers = 0;
  std::atomic<size_t> behind = 0;
};

// Tells a watcher from a lost future when the store has started a run above it. Either may go
// first.
struct Outrun {
  std::mutex mutex;
  Wake wake;
  bool finished = false;
};

// Events up to `history_until_` come from the store's log, and later ones from the inbox.
class Cursor final : public Watcher {
 public:
  Cursor(Shared& shared, const WatchSpec& spec, Wake wake)
      : shared_(shared),
        interest_{spec.keys, spec.want_previous, spec.no_puts, spec.no_erases},
        defer_history_(spec.defer_history),
        inbox_{.wake = std::move(wake)} {
    {
      const std::lock_guard lock(shared_.mutex);
      created_ = history_until_ = shared_.store.head();
      shared_.fanout.add(inbox_, interest_);
    }
    ++shared_.watchers;
    next_ = spec.start ? spec.start : created_.next();
    if (next_ > created_.next() && !shared_.store.options().dense) report_lost_future();
  }

  ~Cursor() override {
    if (outrun_) {
      const std::lock_guard lock(outrun_->mutex);
      outrun_->wake = nullptr;
    }
    set_behind(false);
    --shared_.watchers;
    const std::lock_guard lock(shared_.mutex);
    shared_.fanout.remove(inbox_);
  }

  [[nodiscard]] Revision created() const override { return created_; }

  Result<WatchUpdate> poll(PollLimits limits) override {
    if (!limits.up_to) limits.up_to = {INT64_MAX};
    if (outrun_) return poll_lost_future();
    WatchUpdate update;
    std::vector<std::shared_ptr<Match>> matches;
    if (!take_live(limits, matches, update)) take_history(limits, matches, update);
    if (interest_.want_previous) add_previous(matches, update);
    if (failure_) return fail(*failure_);

    update.compacted = compacted_;
    update.through = std::min(next_.previous(), std::max(created_, live_through_));
    update.batches.assign(std::make_move_iterator(matches.begin()),
                          std::make_move_iterator(matches.end()));
    return update;
  }

  void read_history() override {
    if (next_ > history_until_ || read_through_ >= next_ || compacted_ || failure_) return;
    const Result<> read = read_step();
    if (read) return;
    if (read.error().code == Code::compacted) {
      compacted_ = first_valid_cursor();
    } else {
      failure_ = read.error();
    }
  }

 private:
  Result<> read_step() {
    KEELSON_LET(changes,
                shared_.store.changes(next_, interest_, history_step_bytes, history_until_));
    const auto owner = std::make_shared<const Changes>(std::move(changes));
    auto read = std::make_shared<Match>(owner);
    Revision through = owner->through;
    size_t previous_bytes = 0;
    for (const Event& event : owner->events) {
      if (!interest_.wants(event)) continue;
      if (previous_bytes >= history_step_bytes && event.entry.mod_revision > read->last()) {
        through = read->last();
        break;
      }
      read->add(event);
      if (!interest_.want_previous) continue;
      KEELSON_LET(previous, shared_.store.previous(event));
      if (previous) previous_bytes += previous->value.size();
      read->previous.push_back(std::move(previous));
    }
    read_ = std::move(read);
    read_through_ = through;
    return {};
  }

  // From the first match whose previous values are too heavy, the cursor goes back to history.
  void add_previous(std::vector<std::shared_ptr<Match>>& matches, WatchUpdate& update) {
    for (auto match = matches.begin(); match != matches.end(); ++match) {
      const Result<bool> loaded = (*match)->load_previous(shared_.store);
      if (loaded && *loaded) continue;
      if (!loaded) failure_ = loaded.error();
      history_until_ = std::max(history_until_, next_.previous());
      next_ = (*match)->first();
      matches.erase(match, matches.end());
      update.more = true;
      return;
    }
  }

  // Returns false, having taken nothing, if history must be read first.
  bool take_live(const PollLimits& limits, std::vector<std::shared_ptr<Match>>& matches,
                 WatchUpdate& update) {
    const std::lock_guard lock(shared_.mutex);
    live_through_ = shared_.fanout.revision();
    if (const Revision dropped_from = std::exchange(inbox_.dropped_from, {})) {
      // Nothing matched before that, so a compaction of the quiet stretch does no harm.
      if (next_ > history_until_) next_ = std::max(next_, dropped_from);
      history_until_ = std::max(history_until_, live_through_);
    }
    set_behind(next_ <= history_until_);
    if (behind_) return false;

    Revision through = std::min(live_through_, limits.up_to);
    size_t bytes = 0;
    size_t taken = 0;
    for (const Inbox::Item& item : inbox_.items) {
      if (item.match->first() > through) break;
      if (bytes >= limits.max_bytes && taken > 0) {
        through = item.match->first().previous();
        break;
      }
      take(item.match, through, matches);
      if (item.match->last() > through) break;
      bytes += item.match->bytes();
      ++taken;
    }
    shared_.fanout.release(inbox_, taken);
    next_ = std::max(next_, through.next());
    inbox_.woken = update.more = !inbox_.items.empty();
    return true;
  }

  void take_history(const PollLimits& limits, std::vector<std::shared_ptr<Match>>& matches,
                    WatchUpdate& update) {
    if (!defer_history_) read_history();
    if (compacted_ || failure_) return;
    update.more = true;
    update.needs_history = read_through_ < next_;
    if (update.needs_history) return;
    const Revision through = std::min(read_through_, limits.up_to);
    if (!read_->events.empty()) take(read_, through, matches);
    next_ = std::max(next_, through.next());
    if (next_ > read_through_) read_.reset();
  }

  // Takes the events of `match` that are due, which is nearly always all of them.
  void take(const std::shared_ptr<Match>& match, Revision through,
            std::vector<std::shared_ptr<Match>>& matches) const {
    const bool whole = match->first() >= next_ && match->last() <= through;
    if (auto part = whole ? match : match->part(next_, through)) matches.push_back(std::move(part));
  }

  [[nodiscard]] Revision first_valid_cursor() const {
    const Revision floor = shared_.store.floor();
    if (next_ < floor) return floor;
    for (const Run& run : shared_.store.runs()) {
      if (run.first >= next_) return run.first;
    }
    return shared_.store.head();
  }

  void report_lost_future() {
    outrun_ = std::make_shared<Outrun>();
    outrun_->wake = inbox_.wake;
    shared_.store.outrun(next_, [outrun = outrun_](const Result<>&) {
      const std::lock_guard lock(outrun->mutex);
      outrun->finished = true;
      if (outrun->wake) outrun->wake();
    });
  }

  // The reader is told only once its new list would be above what it has seen.
  WatchUpdate poll_lost_future() {
    const std::lock_guard lock(outrun_->mutex);
    return {.compacted = outrun_->finished ? shared_.store.head() : Revision{}};
  }

  void set_behind(bool behind) {
    if (std::exchange(behind_, behind) != behind) behind ? ++shared_.behind : --shared_.behind;
  }

  Shared& shared_;
  const Interest interest_;
  const bool defer_history_;
  Inbox inbox_;

  Revision created_;
  Revision next_;  // The first revision that has not been returned.
  Revision history_until_;
  Revision live_through_;
  bool behind_ = false;

  std::shared_ptr<Match> read_;  // History that has been read, and not yet returned.
  Revision read_through_;
  Revision compacted_;
  std::optional<Error> failure_;
  std::shared_ptr<Outrun> outrun_;
};

class Hub final : public WatchHub {
 public:
  Hub(Store& store, WatchHubOptions options)
      : shared_(store, options),
        subscription_(store.subscribe([this](const std::shared_ptr<const Changes>& changes) {
          const std::lock_guard lock(shared_.mutex);
          shared_.fanout.publish(changes);
        })) {}

  Result<std::unique_ptr<Watcher>> watch(WatchSpec spec, Wake wake) override {
    const KeyRange& keys = spec.keys;
    if (!keys.is_single() && !keys.is_unbounded() && keys.key >= keys.end) {
      return fail(Code::invalid_argument, "the range to watch is empty");
    }
    if (spec.start.value < 0) {
      return fail(
          Code::invalid_argument,
          "a watch cannot start at revision {}: give a revision above zero, or zero for now",
          spec.start);
    }
    if (!wake) wake = [] {};
    return std::make_unique<Cursor>(shared_, spec, std::move(wake));
  }

  [[nodiscard]] Revision revision() const override {
    const std::lock_guard lock(shared_.mutex);
    return shared_.fanout.revision();
  }

  [[nodiscard]] WatchStatus status() const override {
    const std::lock_guard lock(shared_.mutex);
    return {shared_.watchers, shared_.behind, shared_.fanout.buffered_bytes()};
  }

 private:
  mutable Shared shared_;
  std::unique_ptr<Subscription> subscription_;
};

}  // namespace
}  // namespace watch

std::unique_ptr<WatchHub> make_watch_hub(Store& store, WatchHubOptions options) {
  return std::make_unique<watch::Hub>(store, options);
}

}  // namespace keelson
