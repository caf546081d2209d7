#include "controllers/testkit/testbed.h"

#include <atomic>
#include <utility>

#include "controllers/deletion/deletion.h"
#include "controllers/testkit/scratch_store.h"

namespace keelson::controllers {
namespace {

class SteppedClock final : public Clock {
 public:
  [[nodiscard]] Time now() const override { return start + elapsed(); }
  [[nodiscard]] Duration elapsed() const override { return elapsed_; }
  void advance(Duration by) { elapsed_ = elapsed() + by; }

 private:
  static constexpr Time start{std::chrono::sys_days{std::chrono::year{2030} / 1 / 1}};
  std::atomic<Duration> elapsed_{};
};

class ScratchTestbed final : public Testbed {
 public:
  explicit ScratchTestbed(TestbedOptions options) : options_(std::move(options)) {}

  resource::Client& client() override { return scratch_->client(); }
  Runtime& runtime() override { return *runtime_; }
  [[nodiscard]] Time now() const override { return clock_->now(); }

  Result<> run_to_rest() override {
    KEELSON_TRY(run_until_quiet());
    if (!mishap_backup_) return {};
    KEELSON_LET(taken, *std::exchange(mishap_backup_, std::nullopt));
    KEELSON_TRY(restore(taken));
    return run_until_quiet();
  }

  Result<> run_for(Duration time) override {
    const Duration end = clock_->elapsed() + time;
    return run([&] { return end; });
  }

  Result<> restart() override {
    runtime_.reset();
    has_crashed_ = false;
    failures_ = 0;
    Controllers all = deletion::all_controllers();
    if (options_.controllers) std::ranges::move(options_.controllers(), std::back_inserter(all));
    const auto on_step = [this](Moment moment, const PlannedStep& step) {
      return observe(moment, step);
    };
    KEELSON_LET(runtime,
                Runtime::create(std::move(all), {RuntimeOptions::Mode::manual, clock_, on_step}));
    if (!scratch_) {
      KEELSON_LET(scratch, ScratchStore::open({.builtin_definitions = runtime->definitions(),
                                               .now = [clock = clock_] { return clock->now(); }}));
      scratch_ = std::move(scratch);
    }
    runtime_ = std::move(runtime);
    return runtime_->start(client());
  }

  Result<Backup> backup() override {
    KEELSON_LET(number, scratch_->backup());
    return Backup{number};
  }

  Result<> restore(Backup backup) override {
    runtime_.reset();
    Result<> restored = scratch_->restore(backup.number);
    KEELSON_TRY(restart());
    return restored;
  }

  std::vector<PlannedStep> take_steps() override { return std::exchange(steps_, {}); }

 private:
  Result<> run_until_quiet() {
    last_unrest_ = clock_->elapsed();
    const Duration limit = last_unrest_ + options_.patience;
    KEELSON_TRY(run([&] { return std::min(limit, last_unrest_ + options_.quiet); }));
    if (last_unrest_ + options_.quiet <= limit) return {};
    return restless();
  }

  // Runs until the clock reads `end()`, which may move meanwhile.
  Result<> run(absl::FunctionRef<Duration()> end) {
    for (int turns = 0; turns < options_.max_turns; ++turns) {
      KEELSON_LET(worked, runtime_->turn());
      if (has_crashed_) {
        KEELSON_TRY(restart());
      } else if (!worked) {
        notice_failures();
        const Duration left = end() - clock_->elapsed();
        const std::optional<Duration> timer = runtime_->next_timer();
        clock_->advance(std::min(left, timer.value_or(left)));
        if (!timer || *timer > left) return {};
      }
    }
    return restless();
  }

  // A controller that cannot measure takes no step, but it is not at rest.
  void notice_failures() {
    uint64_t failures = 0;
    for (const ControllerStats& stats : runtime_->stats()) failures += stats.failures;
    if (std::exchange(failures_, failures) < failures) last_unrest_ = clock_->elapsed();
  }

  [[nodiscard]] Result<> restless() const {
    std::string why =
        steps_.empty() ? "" : "; the last step was '" + steps_.back().description + "'";
    for (const ControllerStats& stats : runtime_->stats()) {
      if (stats.failures > 0)
        why += fmt::format("; {} last failed with: {}", stats.name, stats.last_failure);
    }
    return fail(Code::timeout, "the controllers never come to rest{}", why);
  }

  bool observe(Moment moment, const PlannedStep& step) {
    last_unrest_ = clock_->elapsed();
    if (moment == Moment::after && !step.description.empty()) steps_.push_back(step);
    Mishap* mishap = options_.mishap;
    if (mishap == nullptr || moments_++ != mishap->moment) return true;
    mishap->struck =
        fmt::format("{} '{}'", moment == Moment::before ? "before" : "after",
                    step.description.empty() ? "Store the status or finalizer" : step.description);
    if (mishap->kind == Mishap::Kind::restore) {
      mishap_backup_ = backup();
      return true;
    }
    has_crashed_ = true;
    return false;
  }

  const TestbedOptions options_;
  const std::shared_ptr<SteppedClock> clock_ = std::make_shared<SteppedClock>();
  std::vector<PlannedStep> steps_;
  Duration last_unrest_{};
  uint64_t failures_ = 0;
  int moments_ = 0;
  bool has_crashed_ = false;
  std::optional<Result<Backup>> mishap_backup_;
  std::unique_ptr<ScratchStore> scratch_;
  std::unique_ptr<Runtime> runtime_;
};

}  // namespace

Result<std::unique_ptr<Testbed>> Testbed::open(TestbedOptions options) {
  auto bed = std::make_unique<ScratchTestbed>(std::move(options));
  KEELSON_TRY(bed->restart());
  return bed;
}

Result<int> check_every_moment(Mishap::Kind kind, const Story& story) {
  KEELSON_LET(expected, story(nullptr));
  for (int moment = 0;; ++moment) {
    Mishap mishap{kind, moment};
    const Result<std::string> end = story(&mishap);
    const std::string when =
        fmt::format("with a {} at moment {}, {}",
                    kind == Mishap::Kind::crash ? "crash" : "restore of a backup taken", moment,
                    mishap.struck.empty() ? "which never came" : mishap.struck);
    if (!end) return fail(end.error().code, "{}: {}", when, end.error().message);
    if (*end != expected) {
      return fail(Code::failed_precondition, "{}, the story ends in\n  {}\ninstead of\n  {}", when,
                  *end, expected);
    }
    if (!mishap.struck.empty()) continue;
    if (moment > 0) return moment;
    return fail(Code::invalid_argument,
                "the story takes no step, or does not give its testbed the mishap");
  }
}

}  // namespace keelson::controllers
