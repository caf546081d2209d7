// tools/drill/report/report.h: what a drill found, as plain values. Every report is made from
// these.
//
// Any text may hold any bytes: each format escapes it. None may hold the value of a Secret.
#pragma once
#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "store/types.h"

namespace keelson::drill {

// A length of time, or a moment as the time since its round began.
using Elapsed = std::chrono::microseconds;

// What one checker, or one expectation, made of a round.
struct Verdict {
  std::string name;
  bool passed = true;
  std::string summary;                // One line: how much was judged, or what went wrong.
  std::vector<std::string> evidence;  // Of a failure: the few facts that cannot all be right.
};

// Something on a round's timeline.
struct Span {
  enum class Kind {
    step,      // Such as a backup, or manifests being applied.
    fault,     // From when it is injected until it is lifted.
    recovery,  // From then until the server serves again.
    violation,
  };
  Kind kind = Kind::step;
  std::string name;  // Such as "kill". Faults are counted by it.
  std::string text;
  Elapsed begin{};
  Elapsed end{};
};

// The writes whose answers came in one stretch of time.
struct Sample {
  Elapsed begin{};
  Elapsed length{};
  int64_t writes = 0;
  int64_t failures = 0;  // Tries that failed, or whose outcome was unknown.
  Elapsed total_latency{};
  Elapsed max_latency{};
  Revision revision;  // Of the last write. Zero if there was none.
};

// One run of a drill's steps, on a store of its own.
struct Round {
  uint64_t seed = 0;
  Elapsed duration{};
  Elapsed slowest_recovery{};
  std::vector<Span> timeline;
  std::vector<Sample> samples;
  std::map<std::string, int64_t> faults;  // By name, even those left off a full timeline.
  std::map<std::string, int64_t> counts;  // Of what clients did, such as "writes".
  std::vector<Verdict> verdicts;
  std::string error;  // Why it could not be run to its end, if it could not.

  // A round in which nothing was judged has not passed.
  [[nodiscard]] bool passed() const;
};

// One drill.
struct Report {
  static constexpr size_t detailed_rounds = 20;

  std::string drill;
  std::string proves;
  std::string target;  // Such as "keelson" or "etcd".
  uint64_t seed = 0;
  Time started;
  std::string rerun;  // The command that runs it again, less `--seed`.
  std::vector<Round> rounds;

  // Drops the timelines and samples of old rounds that passed, so that a long run stays small.
  void add(Round round);
  [[nodiscard]] bool passed() const;
  [[nodiscard]] Elapsed duration() const;
  // Summed over the rounds.
  [[nodiscard]] std::map<std::string, int64_t> faults() const;
  [[nodiscard]] std::map<std::string, int64_t> counts() const;
  // The command that runs `round` again, with the same choices.
  [[nodiscard]] std::string command_for(const Round& round) const;
};

// Whole files. The page needs no other file, and runs no script.
[[nodiscard]] std::string to_json(const std::vector<Report>& reports);
[[nodiscard]] std::string to_junit(const std::vector<Report>& reports);
[[nodiscard]] std::string to_html(const std::vector<Report>& reports);

}  // namespace keelson::drill
