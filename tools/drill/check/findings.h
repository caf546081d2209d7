// tools/drill/check/findings.h (internal): what each checker has judged, and the first thing that
// it found wrong. Later violations mostly follow from the first, so they are only counted.
#pragma once
#include <array>

#include "tools/drill/check/history.h"

namespace keelson::drill {

enum class Checker { durability, linearizability, revisions, watches, caches };

struct Violation {
  std::string summary;
  std::vector<std::string> evidence;
};

// Callable from any thread.
class Findings {
 public:
  explicit Findings(History& history) : history_(history) {}

  void judged(Checker checker, int64_t count = 1);
  void report(Checker checker, Violation violation);
  // A checker that judged nothing fails, unless another's violation is what stopped it.
  [[nodiscard]] Verdict verdict(Checker checker) const;

 private:
  struct Tally {
    int64_t judged = 0;
    int64_t violations = 0;
    Violation first;
  };

  History& history_;
  mutable std::mutex mutex_;
  std::array<Tally, 5> tallies_;
};

}  // namespace keelson::drill
