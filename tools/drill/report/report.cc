#include "tools/drill/report/report.h"

#include <algorithm>

namespace keelson::drill {
namespace {

std::map<std::string, int64_t> summed(const std::vector<Round>& rounds,
                                      std::map<std::string, int64_t> Round::* counts) {
  std::map<std::string, int64_t> sums;
  for (const Round& round : rounds) {
    for (const auto& [name, count] : round.*counts) sums[name] += count;
  }
  return sums;
}

}  // namespace

bool Round::passed() const {
  return error.empty() && !verdicts.empty() && std::ranges::all_of(verdicts, &Verdict::passed);
}

void Report::add(Round round) {
  rounds.push_back(std::move(round));
  if (rounds.size() <= detailed_rounds) return;
  Round& old = rounds[rounds.size() - 1 - detailed_rounds];
  if (!old.passed()) return;
  old.timeline = std::vector<Span>();
  old.samples = std::vector<Sample>();
}

bool Report::passed() const {
  return !rounds.empty() && std::ranges::all_of(rounds, &Round::passed);
}

Elapsed Report::duration() const {
  Elapsed total{};
  for (const Round& round : rounds) total += round.duration;
  return total;
}

std::map<std::string, int64_t> Report::faults() const { return summed(rounds, &Round::faults); }

std::map<std::string, int64_t> Report::counts() const { return summed(rounds, &Round::counts); }

std::string Report::command_for(const Round& round) const {
  return fmt::format("{} --seed {}", rerun, round.seed);
}

}  // namespace keelson::drill
