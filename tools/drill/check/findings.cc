#include "tools/drill/check/findings.h"

#include <algorithm>

namespace keelson::drill {
namespace {

struct Wording {
  const char* name;
  const char* judged;
};

constexpr std::array<Wording, 5> checker_wordings{{
    {"durability", "acknowledged writes, none wrongly lost"},
    {"linearizability", "reads and transactions fit one order"},
    {"revisions", "revisions, none given out twice"},
    {"watches", "events, in order with no gap or repeat"},
    {"caches", "states of caches equal to the store's"},
}};

}  // namespace

void Findings::judged(Checker checker, int64_t count) {
  const std::lock_guard lock(mutex_);
  tallies_[static_cast<size_t>(checker)].judged += count;
}

void Findings::report(Checker checker, Violation violation) {
  const auto index = static_cast<size_t>(checker);
  {
    const std::lock_guard lock(mutex_);
    if (tallies_[index].violations++ > 0) return;
    tallies_[index].first = violation;
  }
  history_.record(Span::Kind::violation, checker_wordings[index].name, std::move(violation.summary),
                  history_.now());
}

Verdict Findings::verdict(Checker checker) const {
  const std::lock_guard lock(mutex_);
  const Tally& tally = tallies_[static_cast<size_t>(checker)];
  const Wording& wording = checker_wordings[static_cast<size_t>(checker)];
  if (tally.violations > 0) {
    Verdict failed{wording.name, false, tally.first.summary, tally.first.evidence};
    if (tally.violations > 1) failed.summary += fmt::format(" (and {} more)", tally.violations - 1);
    return failed;
  }
  if (tally.judged > 0) {
    return {wording.name, true, fmt::format("{} {}", tally.judged, wording.judged)};
  }
  const bool was_stopped =
      std::ranges::any_of(tallies_, [](const Tally& other) { return other.violations > 0; });
  return {wording.name, was_stopped, "nothing could be judged"};
}

}  // namespace keelson::drill
