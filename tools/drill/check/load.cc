#include "tools/drill/check/load.h"

#include <algorithm>
#include <condition_variable>
#include <thread>

#include "tools/drill/check/follower.h"
#include "tools/drill/report/text.h"

namespace keelson::drill {
namespace {

using Steady = std::chrono::steady_clock;

constexpr int max_load_clients = 256;  // Of each kind.
constexpr int max_load_keys = 10'000;
constexpr size_t max_load_value_bytes = size_t{256} << 10;
constexpr std::chrono::milliseconds load_retry_pause{20};
constexpr std::chrono::milliseconds follower_pause{10};

Result<> check_load_options(const LoadOptions& options) {
  const auto within = [](const char* name, int64_t value, int64_t least, int64_t most) -> Result<> {
    if (value >= least && value <= most) return {};
    return fail(Code::invalid_argument, "the load's {} must be from {} to {}, not {}", name, least,
                most, value);
  };
  if (options.prefix.empty()) return fail(Code::invalid_argument, "the load needs a key prefix");
  KEELSON_TRY(within("writers", options.writers, 1, max_load_clients));
  KEELSON_TRY(within("readers", options.readers, 0, max_load_clients));
  KEELSON_TRY(within("watchers", options.watchers, 0, max_load_clients));
  KEELSON_TRY(within("caches", options.caches, 0, max_load_clients));
  KEELSON_TRY(within("keys", options.keys, 2, max_load_keys));
  KEELSON_TRY(within("rate", options.rate, 0, 1'000'000));
  return within("value size", static_cast<int64_t>(options.value_bytes), 0, max_load_value_bytes);
}

// Calls `attempt` until what it returns is true, or the time is up.
template <typename Attempt>
auto keep_trying(std::chrono::milliseconds patience, const Attempt& attempt) {
  const auto deadline = Steady::now() + patience;
  while (true) {
    auto result = attempt();
    if (result || Steady::now() >= deadline) return result;
    std::this_thread::sleep_for(load_retry_pause);
  }
}

// A backup that a drill starts from may hold the keys of an earlier load.
Result<Revision> clear_prefix(Kv& kv, const KeyRange& keys) {
  KEELSON_LET(found, kv.range({.keys = keys, .count_only = true}));
  if (found.count == 0) return found.revision;
  KEELSON_LET(erased, kv.commit({.success = {Erase{keys}}}));
  return erased.revision;
}

class RunningLoad final : public Load {
 public:
  RunningLoad(Kv& kv, const LoadOptions& options, History& history, Revision empty_at)
      : stage_(kv, options, history, empty_at) {
    for (int number = 1; number <= options.writers; ++number) {
      threads_.emplace_back([this, &writer = writers_.emplace_back(stage_, number)] {
        call_in_turns(
            stage_.options.writers, [&] { return writer.is_in_doubt(); },
            [&] { return step_writer(writer); });
      });
    }
    for (int number = 1; number <= options.readers; ++number) {
      threads_.emplace_back([this, number] {
        LoadReader reader(stage_, number);
        call_in_turns(stage_.options.readers, [] { return false; }, [&] { return reader.step(); });
      });
    }
    for (int number = 1; number <= options.watchers; ++number) add_follower(false, number);
    for (int number = 1; number <= options.caches; ++number) add_follower(true, number);
  }

  ~RunningLoad() override { stop(); }

  [[nodiscard]] int64_t acknowledged() const override { return stage_.ledger.acknowledged(); }
  [[nodiscard]] Revision revision() const override { return stage_.ledger.latest().revision; }
  SavePoint begin_save() override { return stage_.ledger.begin_save(); }
  void end_save(SavePoint point) override { stage_.ledger.end_save(point); }

  void begin_going_back(const Setback& setback) override {
    setback_ = setback;
    // Only a rewind leaves the server running, with a try that could still commit after it.
    if (setback.how == Setback::How::rewind) settle_doubts();
    hold_callers();
    for (LoadFollower& follower : followers_) follower.begin_going_back(setback.how);
    stage_.ledger.begin_going_back();
  }

  Result<> end_going_back() override {
    if (!setback_) return fail(Code::failed_precondition, "the store was not going back");
    KEELSON_LET(found, read_all());
    const Setback setback = *std::exchange(setback_, std::nullopt);
    for (LoadWriter& writer : writers_) writer.start_over(found.state);
    for (LoadFollower& follower : followers_) {
      follower.end_going_back(setback.how, found.state, found.revision);
    }
    stage_.ledger.end_going_back(setback, std::move(found.state), found.revision);
    for (LoadFollower& follower : followers_) follower.go_on();
    set_pace(Pace::steady);
    return {};
  }

  Result<> compact() override {
    const Revision latest = revision();
    stage_.compacted = std::max(stage_.compacted.load(), latest);
    const Result<> done = stage_.kv.compact(latest);
    return done || done.error().code == Code::compacted ? Result<>() : done;
  }

  void finish() override {
    const Result<Glimpse> last = wind_down();
    stop();
    if (last) {
      for (LoadFollower& follower : followers_) follower.finish(stage_.ledger.last_write(), *last);
      stage_.ledger.compare(Checker::durability, *last);
      stage_.ledger.close();
    } else {
      stage_.findings.report(
          Checker::durability,
          {"the store did not serve at the end, so its writes cannot be accounted for",
           {last.error().message}});
    }
    const auto give = [this](Checker checker) {
      stage_.history.judge(stage_.findings.verdict(checker));
    };
    give(Checker::durability);
    give(Checker::linearizability);
    give(Checker::revisions);
    if (!followers_.empty()) give(Checker::watches);
    if (stage_.options.caches > 0) give(Checker::caches);
  }

 private:
  enum class Pace {
    steady,
    hurried,
    settling,  // Only writes in doubt are tried.
    held,
    stopped,
  };

  void add_follower(bool is_cache, int number) {
    LoadFollower& follower = followers_.emplace_back(
        stage_, fmt::format("{} {}", is_cache ? "cache" : "watcher", number),
        LoadFollower::Habits{is_cache, number % 2 == 1});
    threads_.emplace_back([this, &follower] {
      while (rest_until(Steady::now() + follower_pause)) follower.step();
    });
  }

  // The life of one of `clients` writers or readers.
  void call_in_turns(int clients, absl::FunctionRef<bool()> is_in_doubt,
                     absl::FunctionRef<Result<>()> step) {
    const int rate = stage_.options.rate;
    const Elapsed interval = rate == 0 ? Elapsed{} : Elapsed(std::chrono::seconds(clients)) / rate;
    for (auto next = Steady::now(); rest_until(next);) {
      std::unique_lock lock(mutex_);
      const bool may_start = pace_ <= Pace::hurried && !stage_.ledger.is_backlogged();
      // While callers are held, their state belongs to the thread that holds them.
      if (!may_start && (pace_ > Pace::settling || !is_in_doubt())) {
        next = Steady::now() + follower_pause;
        continue;
      }
      next = Steady::now() + (pace_ == Pace::steady ? interval : Elapsed{});
      ++calls_;
      lock.unlock();
      if (!step()) next = Steady::now() + load_retry_pause;
      lock.lock();
      if (--calls_ == 0) calls_ended_.notify_all();
    }
  }

  Result<> step_writer(LoadWriter& writer) {
    Result<> done = writer.step();
    const std::lock_guard lock(mutex_);
    if (!done) last_failure_ = done.error().message;
    return done;
  }

  // False once the load has stopped.
  bool rest_until(Steady::time_point moment) {
    std::unique_lock lock(mutex_);
    return !stopping_.wait_until(lock, moment, [this] { return pace_ == Pace::stopped; });
  }

  void set_pace(Pace pace) {
    const std::lock_guard lock(mutex_);
    pace_ = pace;
  }

  void hold_callers() {
    std::unique_lock lock(mutex_);
    pace_ = Pace::held;
    calls_ended_.wait(lock, [this] { return calls_ == 0; });
  }

  bool settle_doubts() {
    set_pace(Pace::settling);
    return keep_trying(stage_.options.patience, [this] {
      const std::lock_guard lock(mutex_);
      return calls_ == 0 && stage_.ledger.in_doubt() == 0;
    });
  }

  void stop() {
    set_pace(Pace::stopped);
    stopping_.notify_all();
    threads_.clear();
  }

  Result<Glimpse> read_all() {
    KEELSON_LET(outcome, keep_trying(stage_.options.patience, [this] {
                  return stage_.kv.range({.keys = stage_.keys.all()});
                }));
    return Glimpse{"the last read", stage_.history.now(), KeyRange::all(), outcome.revision,
                   stage_.keys.to_model(outcome)};
  }

  // Returns the store's last state, once every write is accounted for and watchers have had time.
  Result<Glimpse> wind_down() {
    if (setback_) return fail(Code::cancelled, "the drill ended while the store was going back");
    const auto patience = stage_.options.patience;
    set_pace(Pace::hurried);
    keep_trying(patience / 2,
                [this] { return std::ranges::none_of(followers_, &LoadFollower::is_asleep); });
    for (LoadFollower& follower : followers_) follower.wake_up();

    if (!settle_doubts()) {
      const std::lock_guard lock(mutex_);
      return fail(Code::unavailable, "writes still failed after {}: {}", format_length(patience),
                  last_failure_);
    }
    hold_callers();
    // One more write from each shows whether its last one is still there.
    for (LoadWriter& writer : writers_) {
      KEELSON_TRY(keep_trying(patience, [&] { return writer.step(); }));
    }
    const Revision last_write = stage_.ledger.last_write();
    keep_trying(patience, [&] {
      return std::ranges::all_of(followers_, [&](const LoadFollower& follower) {
        return follower.has_reached(last_write);
      });
    });
    return read_all();
  }

  LoadStage stage_;
  std::deque<LoadWriter> writers_;
  std::deque<LoadFollower> followers_;
  std::optional<Setback> setback_;

  std::mutex mutex_;
  std::condition_variable stopping_;
  std::condition_variable calls_ended_;
  Pace pace_ = Pace::steady;
  int calls_ = 0;
  std::string last_failure_;
  std::vector<std::jthread> threads_;
};

}  // namespace

Result<std::unique_ptr<Load>> Load::start(Kv& kv, const LoadOptions& options, History& history) {
  KEELSON_TRY(check_load_options(options));
  KEELSON_LET(empty_at, keep_trying(options.patience, [&] {
                return clear_prefix(kv, KeyRange::prefix(options.prefix));
              }));
  return std::make_unique<RunningLoad>(kv, options, history, empty_at);
}

}  // namespace keelson::drill
