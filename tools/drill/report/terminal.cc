#include "tools/drill/report/terminal.h"

#include <algorithm>

#include "tools/client/output.h"
#include "tools/drill/report/text.h"
#include "tools/recovery/display.h"

namespace keelson::drill {

void Terminal::begin_drill(const Report& report) const {
  line(as_line(fmt::format("Drill {} on {}, seed {}", report.drill, report.target, report.seed)));
  if (!report.proves.empty()) line(as_line(report.proves));
}

void Terminal::begin_round(size_t number, uint64_t seed) const {
  line(fmt::format("Round {}, seed {}", number, seed));
}

void Terminal::show(const Span& span) const {
  std::string text = fmt::format("{:>11}  {:<9}  {}", format_moment(span.begin), name_of(span.kind),
                                 has_own_name(span) ? as_line(span.name) : "");
  if (has_own_name(span) && !span.text.empty()) text += ": ";
  text += as_line(span.text);
  if (span.end - span.begin >= std::chrono::milliseconds(1)) {
    text += fmt::format(" ({})", format_length(span.end - span.begin));
  }
  line(text);
}

void Terminal::end_round(const Report& report, const Round& round) const {
  std::vector<Verdict> verdicts = round.verdicts;
  if (!round.error.empty()) verdicts.push_back(failed_with("steps", round.error));
  for (const Verdict& verdict : verdicts) {
    line(fmt::format("  {}  {}{}{}", outcome(verdict.passed), as_line(verdict.name),
                     verdict.summary.empty() ? "" : ": ", as_line(verdict.summary)));
    for (const std::string& fact : verdict.evidence) line("          - " + as_line(fact));
  }
  if (!round.passed()) line("  Run it again with: " + as_line(report.command_for(round)));
}

void Terminal::end_drill(const Report& report) const {
  line(fmt::format("{}  {}: {} of {} passed in {}. Faults: {}.", outcome(report.passed()),
                   as_line(report.drill), std::ranges::count_if(report.rounds, &Round::passed),
                   cli::counted(std::ssize(report.rounds), "round"),
                   format_length(report.duration()), as_line(format_counts(report.faults()))));
}

void Terminal::line(const std::string& text) const {
  std::fputs((text + "\n").c_str(), out_);
  std::fflush(out_);
}

std::string Terminal::outcome(bool passed) const {
  const cli::Colour colour = passed ? cli::Colour::green : cli::Colour::red;
  return cli::paint(out_ == stdout ? colour : cli::Colour::none, passed ? "PASS" : "FAIL");
}

}  // namespace keelson::drill
