// tools/drill/report/terminal.h: tells a person how a drill is going, a line at a time.
#pragma once
#include <cstdio>

#include "tools/drill/report/report.h"

namespace keelson::drill {

// Uses colour only on a terminal. No text from a report can act on that terminal.
class Terminal {
 public:
  explicit Terminal(std::FILE* out) : out_(out) {}

  void begin_drill(const Report& report) const;
  void begin_round(size_t number, uint64_t seed) const;  // The first is 1.
  void show(const Span& span) const;                     // Callable from any thread.
  // The verdicts, and for a failure its evidence and how to run it again.
  void end_round(const Report& report, const Round& round) const;
  void end_drill(const Report& report) const;

 private:
  void line(const std::string& text) const;
  [[nodiscard]] std::string outcome(bool passed) const;

  std::FILE* out_;
};

}  // namespace keelson::drill
