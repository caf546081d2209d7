#include "controllers/runtime/sweep.h"

#include <spdlog/spdlog.h>

namespace keelson::controllers {
namespace {

struct Sweep {
  Tenure tenure;
  std::mutex mutex;
  size_t unfinished = 0;
  SweepReport report;
};

void remove_stray(Runner& runner, Sweep& sweep, const Tagged<std::any>& stray) {
  Binding& binding = runner.binding();
  Services& services = binding.services();
  const PlannedStep step = describe_stray(binding.name(), stray);
  const auto announce = [&](Moment moment) {
    return !services.options.on_step || services.announce(moment, step);
  };
  std::optional<Result<>> done;
  if (binding.may_act(sweep.tenure) && announce(Moment::before)) {
    spdlog::info("controller {}: {}", binding.name(), step.description);
    done = binding.perform(*stray.removal, nullptr);
    announce(Moment::after);
  }

  std::unique_lock lock(sweep.mutex);
  if (!done) {
    sweep.report.is_cut_short = true;
  } else if (*done) {
    ++sweep.report.removed;
  } else {
    sweep.report.failure = fmt::format("{}: {}", step.description, done->error().message);
  }
  if (--sweep.unfinished > 0) return;
  lock.unlock();
  runner.finish_sweep(std::move(sweep.report));
}

}  // namespace

PlannedStep describe_stray(const std::string& controller, const Tagged<std::any>& stray) {
  return {.controller = controller,
          .description =
              fmt::format("{} stray {}", stray.removal ? "Remove" : "Report", stray.description),
          .destructive = stray.removal.has_value()};
}

void run_sweep(Runner& runner) {
  const auto sweep = std::make_shared<Sweep>();
  sweep->tenure = runner.binding().tenure();
  auto strays = runner.binding().find_strays();
  if (!strays) {
    return runner.finish_sweep({.failure = "cannot look for strays: " + strays.error().message});
  }
  auto& left = sweep->report.left.emplace();
  for (const auto& stray : *strays) {
    if (!stray.removal) left.push_back(stray.description);
  }
  sweep->unfinished = strays->size() - left.size();
  if (sweep->unfinished == 0) return runner.finish_sweep(std::move(sweep->report));
  for (auto& stray : *strays) {
    if (!stray.removal) continue;
    runner.post(
        [&runner, sweep, stray = std::move(stray)] { remove_stray(runner, *sweep, stray); });
  }
}

}  // namespace keelson::controllers
