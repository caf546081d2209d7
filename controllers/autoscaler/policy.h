// controllers/autoscaler/policy.h: from CPU use to a replica count. Values in, values out.
#pragma once
#include <chrono>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "controllers/autoscaler/kind.h"

namespace keelson::autoscaler {

// One replica over one period, in cores.
struct Usage {
  double requested = 1;
  std::optional<double> used;  // Empty if it could not be measured.
  bool ready = true;
};

struct Decision {
  int from = 0;
  int to = 0;
  std::string reason;
  std::string message;
  int measured = 0;
  std::optional<int> cpu_percent;
};

// The counts that earlier periods asked for.
class History {
 public:
  // `at` is on any clock that only rises.
  struct Entry {
    std::chrono::microseconds at;
    int replicas;
  };

  [[nodiscard]] bool empty() const { return entries_.empty(); }
  // Forgets what is older than `keep`.
  void add(Entry entry, std::chrono::seconds keep);
  // These two cover the latest entry, and those less than `window` before it.
  [[nodiscard]] int lowest(std::chrono::seconds window) const;
  [[nodiscard]] int highest(std::chrono::seconds window) const;

 private:
  [[nodiscard]] std::deque<Entry>::const_iterator start_of(std::chrono::seconds window) const;

  std::deque<Entry> entries_;
};

// Adds this period to the history. Replicas that `current` counts and `usage` lacks are not ready.
[[nodiscard]] Decision decide_count(const Autoscaler::Spec& spec, int current,
                                    const std::vector<Usage>& usage, std::chrono::microseconds now,
                                    History& history);

}  // namespace keelson::autoscaler
