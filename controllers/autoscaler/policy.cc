#include "controllers/autoscaler/policy.h"

#include <algorithm>
#include <cmath>

namespace keelson::autoscaler {
namespace {

using std::chrono::seconds;

constexpr seconds default_down_window(300);
constexpr int default_up_step = 4;
constexpr int default_step_percent = 100;
// So that 3 replicas at twice the target ask for 6, whatever the last bit of the quotient.
constexpr double rounding_slack = 1e-9;
constexpr double largest_count = 1e9;

int rounded_up(double count) {
  return static_cast<int>(std::ceil(std::min(count, largest_count) - rounding_slack));
}

struct Tally {
  int count = 0;
  double requested = 0;
  double used = 0;

  void add(const Usage& usage) {
    ++count;
    requested += usage.requested;
    used += usage.used.value_or(0);
  }
};

class Decider {
 public:
  Decider(const Autoscaler::Spec& spec, int current, const std::vector<Usage>& usage)
      : spec_(spec), target_(spec.target_percent / 100.0), current_(current) {
    for (const Usage& one : usage)
      (!one.ready ? unready_ : one.used ? measured_ : missing_).add(one);
    const int absent = std::max(0, current - static_cast<int>(usage.size()));
    unready_.count += absent;
    if (measured_.count > 0) unready_.requested += absent * measured_.requested / measured_.count;
    decision_ = {.from = current, .to = current, .measured = measured_.count};
  }

  Decision decide(std::chrono::microseconds now, History& history) {
    recommend();
    stabilise(now, history);
    limit_step();
    if (decision_.to > spec_.max_replicas) {
      amend(spec_.max_replicas, "AtMaximum", fmt::format("maxReplicas is {}", spec_.max_replicas));
    } else if (decision_.to < spec_.min_replicas) {
      amend(spec_.min_replicas, "AtMinimum", fmt::format("minReplicas is {}", spec_.min_replicas));
    }
    return std::move(decision_);
  }

 private:
  void amend(int count, std::string reason, const std::string& why) {
    decision_.to = count;
    decision_.reason = std::move(reason);
    decision_.message += (decision_.message.empty() ? "" : "; ") + why;
  }

  [[nodiscard]] bool is_tolerable(double ratio) const {
    return std::abs(ratio - 1) <= spec_.tolerance_percent / 100.0 + rounding_slack;
  }

  void recommend() {
    if (measured_.count == 0) {
      return amend(current_, "NoMeasurements", "no ready replica has been measured for a period");
    }
    const double utilisation = measured_.used / measured_.requested;
    decision_.cpu_percent =
        static_cast<int>(std::round(std::min(100 * utilisation, largest_count)));
    decision_.message = fmt::format("{} replicas use {}% of their CPU, against a target of {}%",
                                    measured_.count, *decision_.cpu_percent, spec_.target_percent);
    const double ratio = utilisation / target_;
    if (is_tolerable(ratio)) return amend(current_, "WithinTolerance", "that is within tolerance");

    const bool grows = ratio > 1;
    const std::optional<int> count = grows ? count_to_grow_to() : count_to_shrink_to();
    const int unknown = missing_.count + unready_.count;
    if (unknown > 0 && (!count || (grows ? *count <= current_ : *count >= current_))) {
      return amend(
          current_, "Uncertain",
          fmt::format("{} more are not ready or not measured, and may make up for that", unknown));
    }
    const int wanted = count.value_or(current_);
    amend(wanted, grows ? "AboveTarget" : "BelowTarget", fmt::format("that calls for {}", wanted));
  }

  // What is not known counts as idle.
  [[nodiscard]] std::optional<int> count_to_grow_to() const {
    const double ratio =
        measured_.used / (measured_.requested + missing_.requested + unready_.requested) / target_;
    if (ratio < 1 || is_tolerable(ratio)) return std::nullopt;
    return rounded_up(ratio * (measured_.count + missing_.count + unready_.count));
  }

  // What is not measured counts as fully used. A replica that is not ready does none of the work,
  // so it comes on top of those that are needed.
  [[nodiscard]] std::optional<int> count_to_shrink_to() const {
    const double used = measured_.used + missing_.requested * std::max(1.0, target_);
    const double ratio = used / (measured_.requested + missing_.requested) / target_;
    if (ratio > 1 || is_tolerable(ratio)) return std::nullopt;
    const int needed = rounded_up(ratio * (measured_.count + missing_.count));
    return unready_.count == 0 ? needed : std::max(needed, 1) + unready_.count;
  }

  // An earlier period can hold the count where it is, and never moves it.
  void stabilise(std::chrono::microseconds now, History& history) {
    const seconds up = spec_.scale_up.value_or(Pace()).window.value_or(seconds(0));
    const seconds down = spec_.scale_down.value_or(Pace()).window.value_or(default_down_window);
    const int wanted = decision_.to;
    // What came before a restart is not known, so it is taken to have asked for the present count.
    if (history.empty()) history.add({now, current_}, std::max(up, down));
    history.add({now, wanted}, std::max(up, down));
    const int steady = std::clamp(current_, history.lowest(up), history.highest(down));
    if (steady == wanted) return;
    amend(steady, "Stabilizing",
          fmt::format("the last {} s allow only {}", (wanted > current_ ? up : down).count(),
                      steady));
  }

  void limit_step() {
    const bool grows = decision_.to > current_;
    Pace pace = (grows ? spec_.scale_up : spec_.scale_down).value_or(Pace());
    if (!pace.step && !pace.step_percent) {
      pace = {.step = default_up_step, .step_percent = default_step_percent};
    }
    const int step = std::max(pace.step.value_or(0),
                              rounded_up(current_ * (pace.step_percent.value_or(0) / 100.0)));
    if (std::abs(decision_.to - current_) <= step) return;
    amend(grows ? current_ + step : current_ - step, "StepLimited",
          fmt::format("one period may {} only {}", grows ? "add" : "remove", step));
  }

  const Autoscaler::Spec& spec_;
  const double target_;
  const int current_;
  Tally measured_;
  Tally missing_;
  Tally unready_;
  Decision decision_;
};

}  // namespace

void History::add(Entry entry, seconds keep) {
  entries_.push_back(entry);
  entries_.erase(entries_.begin(), start_of(keep));
}

std::deque<History::Entry>::const_iterator History::start_of(seconds window) const {
  return std::partition_point(entries_.begin(), entries_.end() - 1, [&](const Entry& entry) {
    return entries_.back().at - entry.at >= window;
  });
}

int History::lowest(seconds window) const {
  return std::ranges::min_element(start_of(window), entries_.end(), {}, &Entry::replicas)->replicas;
}

int History::highest(seconds window) const {
  return std::ranges::max_element(start_of(window), entries_.end(), {}, &Entry::replicas)->replicas;
}

Decision decide_count(const Autoscaler::Spec& spec, int current, const std::vector<Usage>& usage,
                      std::chrono::microseconds now, History& history) {
  return Decider(spec, current, usage).decide(now, history);
}

}  // namespace keelson::autoscaler
