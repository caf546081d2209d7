#include "controllers/plane/controller_metrics.h"

#include "api/metrics/page.h"

namespace keelson {

std::string controller_metrics(const std::vector<controllers::ControllerStats>& all) {
  using Stats = controllers::ControllerStats;
  metrics::Page page;
  const auto add = [&](std::string_view suffix, std::string_view help, auto value_of) {
    const std::string name = fmt::format("keelson_controller_{}", suffix);
    page.family(name, suffix.ends_with("_total") ? "counter" : "gauge", help);
    // The runtime allows no character in a name that would need escaping.
    for (const Stats& stats : all) {
      page.sample(name, fmt::format(R"(controller="{}")", stats.name),
                  std::invoke(value_of, stats));
    }
  };
  add("passes_total", "Passes that have ended.", &Stats::passes);
  add("failures_total", "Passes and sweeps that failed.", &Stats::failures);
  add("blocked_total", "Passes that stopped at a step that cannot succeed.", &Stats::blocked);
  add("conflicts_total", "Passes that were overtaken, and measured again.", &Stats::conflicts);
  add("steps_total", "Steps that succeeded.", &Stats::steps);
  add("sweeps_total", "Searches for strays.", &Stats::sweeps);
  add("busy_seconds_total", "Time on the controller's threads.",
      [](const Stats& stats) { return std::chrono::duration<double>(stats.busy).count(); });
  add("queued", "Objects waiting for a pass.", &Stats::queued);
  add("running", "Passes under way.", &Stats::running);
  add("failing", "Objects whose last pass failed or was blocked.", &Stats::failing);
  add("strays", "Things without an owner that were kept.",
      [](const Stats& stats) { return stats.strays.size(); });
  return std::move(page.text);
}

}  // namespace keelson
