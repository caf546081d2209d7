#include "tools/drill/engine/run.h"

#include <thread>

#include "tools/drill/engine/stage.h"

namespace keelson::drill {
namespace {

// Looks at the conditions under `always` some ten times a second, on a thread of its own.
class Vigil {
 public:
  explicit Vigil(Stage& stage)
      : stage_(stage),
        looks_(stage.script().always.size()),
        thread_([this](const std::stop_token& stop) {
          while (!looks_.empty() && !stop.stop_requested()) {
            look();
            if (!stage_.sleep(std::chrono::milliseconds(100))) return;
          }
        }) {}

  // Call while no actor is frozen, since a look may be waiting for it.
  void judge() {
    thread_ = {};
    look();
    for (size_t i = 0; i < looks_.size(); ++i) {
      const Looks& looks = looks_[i];
      if (looks.broken) continue;
      stage_.judge(claim(i), looks.held ? std::nullopt : std::optional(looks.obstacle));
    }
  }

 private:
  struct Looks {
    bool held = false;
    bool broken = false;
    std::string obstacle;
  };

  [[nodiscard]] std::string claim(size_t i) const {
    return "always: " + stage_.script().always[i].claim;
  }

  void look() {
    for (size_t i = 0; i < looks_.size(); ++i) {
      Looks& looks = looks_[i];
      if (looks.broken) continue;
      const Result<> seen = stage_.script().always[i].condition.check(stage_);
      if (seen) {
        looks.held = true;
      } else if (seen.error().code == Code::unavailable) {
        looks.obstacle = "it could never be judged: " + seen.error().message;
      } else {
        looks.broken = true;
        stage_.judge(claim(i), seen.error().message);
      }
    }
  }

  Stage& stage_;
  std::vector<Looks> looks_;
  std::jthread thread_;
};

Result<> set_scene(Stage& stage) {
  const Script& script = stage.script();
  KEELSON_TRY(Files().make_directories(stage.shared()));
  const Elapsed begin = stage.history().now();
  if (!script.source.empty()) {
    KEELSON_TRY(stage.actor(script.source_actor).restore(script.source, script.source_flags));
  }
  for (const Role& role : script.roles) {
    if (role.starts) KEELSON_TRY(stage.actor(role.name).start());
  }
  if (!script.source.empty()) {
    stage.history().record(Span::Kind::step, "start",
                           fmt::format("serving {}{}", script.source.filename().string(),
                                       script.is_passive() ? ", with no controller running" : ""),
                           begin);
  }
  if (script.first_apply) KEELSON_TRY(script.first_apply(stage));
  return stage.start_load();
}

Result<> take_steps(Stage& stage) {
  for (const Step& step : stage.script().steps) KEELSON_TRY(step(stage));
  return {};
}

// Each is judged, whatever became of those before it.
Result<> judge_end(Stage& stage) {
  for (const Expectation& expectation : stage.script().at_end) {
    Result<> held = stage.expect(expectation);
    if (!held && !held.error().message.empty()) return held;
  }
  return {};
}

Result<> play(Stage& stage) {
  KEELSON_TRY(set_scene(stage));
  Vigil vigil(stage);
  Result<> played = take_steps(stage);
  // After a failed step too, since what the clients saw may explain it.
  const Result<> whole = stage.check_actors().and_then([&] { return stage.lift(); });
  if (!whole) {
    for (Actor* actor : stage.actors()) actor->thaw();
    return played ? whole : played;
  }
  if (played) played = judge_end(stage);
  vigil.judge();
  if (stage.load() != nullptr) stage.load()->finish();
  KEELSON_TRY(stage.check_actors());
  if (std::ranges::any_of(stage.actors(), &Actor::running)) {
    stage.give({.name = "actors", .summary = "none crashed, and each came back from its faults"});
  }
  return played;
}

Round run_round(const Script& script, const Registry& registry, const RunOptions& options,
                std::uint64_t seed) {
  History history(seed, [&](const Span& span) {
    if (options.terminal != nullptr) options.terminal->show(span);
  });
  const auto lab = Lab::open();
  if (!lab) return {.seed = seed, .error = lab.error().message};
  Result<> played;
  {
    const std::stop_callback on_stop(options.stop, [&] { (*lab)->abort(); });
    Stage stage(script, registry, **lab, history, seed, options.stop);
    played = play(stage);
  }
  Round round = history.round();
  if (!played) round.error = played.error().message;
  if (options.stop.stop_requested()) {
    round.error = "interrupted";
  } else if (!round.passed() && options.keep_failed) {
    (*lab)->keep();
    round.error += fmt::format("{}the logs and data are kept in {}",
                               round.error.empty() ? "" : "\n", (*lab)->path().string());
  }
  return round;
}

}  // namespace

Report run_drill(const Script& script, const Registry& registry, const RunOptions& options) {
  Report report{.drill = script.name,
                .proves = script.proves,
                .target = script.options.etcd.empty() ? "keelson" : "etcd",
                .seed = options.seed,
                .started = system_clock()->now(),
                .rerun = options.rerun};
  const Terminal* terminal = options.terminal;
  if (terminal != nullptr) terminal->begin_drill(report);
  const auto end = std::chrono::steady_clock::now() + options.duration;
  for (size_t done = 0;
       done < static_cast<size_t>(options.rounds) || std::chrono::steady_clock::now() < end;
       ++done) {
    const std::uint64_t seed = options.seed + done;
    if (terminal != nullptr) terminal->begin_round(done + 1, seed);
    Round round = run_round(script, registry, options, seed);
    if (terminal != nullptr) terminal->end_round(report, round);
    const bool passed = round.passed();
    report.add(std::move(round));
    if (!passed) break;
  }
  if (terminal != nullptr) terminal->end_drill(report);
  return report;
}

}  // namespace keelson::drill
