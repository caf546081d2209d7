#include <algorithm>

#include "store/backup/image.h"
#include "tools/drill/report/chart.h"
#include "tools/drill/report/text.h"

namespace keelson::drill {
namespace {

constexpr size_t max_drawn_rounds = 40;
constexpr size_t max_checker_name = 16;
constexpr size_t max_listed_spans = 300;

// The policy forbids scripts and requests, should any text ever get past the escaping.
constexpr std::string_view page_head = R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root{color-scheme:light dark;--page:#f4f5f7;--card:#fff;--ink:#1c2330;--soft:#5d6778;--rule:#dfe3ea;
--lane:#f4f6f9;--good:#16794c;--bad:#c62a2a;--fault:#b85c00;--recovery:#0b7d85;--step:#66728a;
--data:#2b5fc7}
@media(prefers-color-scheme:dark){:root{--page:#12151b;--card:#1b2029;--ink:#e4e8ef;--soft:#9aa5b6;
--rule:#303846;--lane:#222834;--good:#4cc38a;--bad:#ff7b72;--fault:#f0a04b;--recovery:#4fc4cc;
--step:#8f9bb3;--data:#7aa7ff}}
*{box-sizing:border-box}
body{margin:0 auto;padding:20px;max-width:1060px;background:var(--page);color:var(--ink);
font:14px/1.45 system-ui,sans-serif;overflow-wrap:anywhere}
h1{font-size:15px;margin:0 0 12px;color:var(--soft)}
h2{font-size:21px;margin:0}
h2 small{font-size:14px;font-weight:400;color:var(--soft)}
h2 .mark{font-size:12px;vertical-align:3px;margin-right:6px}
p{margin:4px 0}
a{color:var(--data)}
section{background:var(--card);border:1px solid var(--rule);border-radius:8px;padding:16px 20px;
margin-bottom:16px}
dl{display:flex;flex-wrap:wrap;gap:6px 32px;margin:10px 0}
dt,th,.soft{color:var(--soft);font-size:12px;font-weight:400}
dd{margin:0;font-size:15px;font-weight:600}
table{border-collapse:collapse;width:100%}
td,th{padding:4px 12px 4px 0;text-align:left;vertical-align:top;border-top:1px solid var(--rule)}
th{border:0}
td.fit{width:1%;white-space:nowrap}
td.name{font-weight:600;min-width:9em;width:14%}
.mark{display:inline-block;padding:0 7px;border-radius:4px;font-size:11px;font-weight:700;
line-height:19px;color:var(--card);background:var(--good);white-space:nowrap}
.mark.fail{background:var(--bad)}
code,ol{font:12px/1.5 ui-monospace,monospace}
ol{margin:4px 0;padding:6px 10px 6px 32px;background:var(--lane);border-left:3px solid var(--bad)}
details{border-top:1px solid var(--rule);padding:7px 0}
details details{border:0;padding-bottom:0}
summary{cursor:pointer}
.chart{overflow-x:auto;margin:8px 0 2px}
svg{display:block;width:100%;min-width:760px;font-size:11px;fill:var(--ink)}
.lane{fill:var(--lane)}.grid{stroke:var(--rule)}.title{font-weight:600}
.scale{text-anchor:end;fill:var(--soft);font-size:10px}.tick{text-anchor:middle;fill:var(--soft)}
.inside{fill:var(--card)}.inside,.beside,.shade{pointer-events:none}
.step{fill:var(--step)}.fault{fill:var(--fault)}.recovery{fill:var(--recovery)}
.violation{fill:var(--bad)}.shade{opacity:.16}.rate{fill:var(--data);opacity:.55}
.line{fill:none;stroke:var(--data);stroke-width:1.7;stroke-linecap:round;stroke-linejoin:round}
.peak{opacity:.35;stroke-width:1.2}.leap{stroke-dasharray:1 4}
.fall{stroke:var(--bad);stroke-dasharray:4 4}
.alarm{fill:var(--bad);font-weight:700;stroke:var(--card);stroke-width:3;paint-order:stroke}
.before{text-anchor:end}
</style>
)";

constexpr std::string_view chart_legend =
    R"(<p class="soft">Revision: dotted is a leap to a new run, not to scale; red is a fall. )"
    R"(Latency: the mean and, paler, the worst, on a log scale. Writes: red is failed tries.</p>)";

std::string_view pass_mark(bool passed) {
  return passed ? R"(<span class="mark">PASS</span>)" : R"(<span class="mark fail">FAIL</span>)";
}

std::string verdict_row(const Verdict& verdict) {
  std::string facts;
  for (const std::string& fact : verdict.evidence) {
    facts += fmt::format("<li>{}</li>", as_markup(fact));
  }
  // A checker has a word for a name, and an expectation a sentence.
  const std::string_view cells = verdict.name.size() <= max_checker_name
                                     ? R"(<td class="name">{}</td><td>{}{}</td>)"
                                     : R"(<td colspan="2"><b>{}</b>: {}{}</td>)";
  return fmt::format(
      R"(<tr><td class="fit">{}</td>{}</tr>)", pass_mark(verdict.passed),
      fmt::format(fmt::runtime(cells), as_markup(verdict.name), as_markup(verdict.summary),
                  facts.empty() ? "" : fmt::format("<ol>{}</ol>", facts)));
}

std::string span_list(const Round& round) {
  std::string rows;
  for (size_t index = 0; index < std::min(round.timeline.size(), max_listed_spans); ++index) {
    const Span& span = round.timeline[index];
    rows += fmt::format(R"(<tr><td class="fit">{}</td><td class="fit">{}</td>)"
                        R"(<td class="fit">{}</td><td class="name">{}</td><td>{}</td></tr>)",
                        format_moment(span.begin), format_length(span.end - span.begin),
                        name_of(span.kind), as_markup(span.name), as_markup(span.text));
  }
  return fmt::format(
      R"(<details><summary class="soft">What happened, in order</summary>)"
      R"(<p class="soft">Clients: {}.</p>)"
      "<table><tr><th>At</th><th>Took</th><th>Kind</th><th>Name</th><th></th></tr>{}</table>{}"
      "</details>",
      as_markup(format_counts(round.counts)), rows,
      round.timeline.size() > max_listed_spans ? "<p>The JSON report has the rest.</p>" : "");
}

std::string round_section(const Report& report, size_t index, bool is_open) {
  const Round& round = report.rounds[index];
  std::string rows;
  if (!round.error.empty()) rows = verdict_row(failed_with("steps", round.error));
  std::vector<Verdict> verdicts = round.verdicts;
  std::ranges::stable_sort(verdicts, {}, [](const Verdict& verdict) {
    return std::pair(verdict.passed, verdict.name.size() > max_checker_name);
  });
  for (const Verdict& verdict : verdicts) rows += verdict_row(verdict);
  const std::string rerun = round.passed() ? ""
                                           : fmt::format("<p>Run it again with <code>{}</code></p>",
                                                         as_markup(report.command_for(round)));
  return fmt::format(
      R"(<details{}><summary>{} <b>Round {}</b> <span class="soft">seed {}, {}</span></summary>)"
      R"(<div class="chart">{}</div>{}<table>{}</table>{}{}</details>)"
      "\n",
      is_open ? " open" : "", pass_mark(round.passed()), index + 1, round.seed,
      format_length(round.duration), draw_timeline(round),
      round.samples.empty() ? "" : chart_legend, rows, rerun, span_list(round));
}

// Those that failed come first.
std::string round_sections(const Report& report) {
  std::string html;
  size_t drawn = 0;
  for (const bool passed : {false, true}) {
    for (size_t index = 0; index < report.rounds.size() && drawn < max_drawn_rounds; ++index) {
      const Round& round = report.rounds[index];
      const bool was_dropped = passed && round.timeline.empty() &&
                               index + Report::detailed_rounds < report.rounds.size();
      if (round.passed() != passed || was_dropped) continue;
      html += round_section(report, index, drawn++ == 0);
    }
  }
  if (drawn == report.rounds.size()) return html;
  return html + fmt::format(R"(<p class="soft">{} more rounds are only in the JSON report.</p>)",
                            report.rounds.size() - drawn);
}

std::string drill_figures(const Report& report) {
  std::string html;
  const auto figure = [&](std::string_view name, const std::string& value) {
    html += fmt::format("<div><dt>{}</dt><dd>{}</dd></div>", name, as_markup(value));
  };
  Elapsed slowest{};
  for (const Round& round : report.rounds) slowest = std::max(slowest, round.slowest_recovery);
  figure("Rounds passed",
         fmt::format("{} of {}", std::ranges::count_if(report.rounds, &Round::passed),
                     report.rounds.size()));
  figure("Duration", format_length(report.duration()));
  if (const int64_t writes = report.counts()["writes"]) figure("Writes", std::to_string(writes));
  if (slowest > Elapsed{}) figure("Slowest recovery", format_length(slowest));
  figure("Faults", format_counts(report.faults()));
  return fmt::format("<dl>{}</dl>", html);
}

std::string drill_section(const Report& report, size_t index) {
  std::string started = format_time(report.started).substr(0, std::size("2027-01-31T14:30") - 1);
  std::ranges::replace(started, 'T', ' ');
  return fmt::format(
      R"(<section id="drill-{}"><h2>{}{} <small>on {}, {} UTC</small></h2><p>{}</p>{}{}</section>)"
      "\n",
      index, pass_mark(report.passed()), as_markup(report.drill), as_markup(report.target), started,
      as_markup(report.proves), drill_figures(report), round_sections(report));
}

std::string drill_index(const std::vector<Report>& reports) {
  std::string rows;
  for (size_t index = 0; index < reports.size(); ++index) {
    const Report& report = reports[index];
    rows += fmt::format(R"(<tr><td class="fit">{}</td><td class="name"><a href="#drill-{}">{}</a>)"
                        R"(</td><td class="fit">{}</td><td>{}</td></tr>)",
                        pass_mark(report.passed()), index, as_markup(report.drill),
                        format_length(report.duration()), as_markup(report.proves));
  }
  return fmt::format(
      "<section><table><tr><th></th><th>Drill</th><th>Took</th><th>Proves</th></tr>{}</table>"
      "</section>\n",
      rows);
}

}  // namespace

std::string to_html(const std::vector<Report>& reports) {
  std::string html =
      fmt::format("{0}<title>{1}</title></head><body><h1>{1}</h1>\n", page_head,
                  fmt::format("Keelson drills: {} of {} passed",
                              std::ranges::count_if(reports, &Report::passed), reports.size()));
  if (reports.size() > 1) html += drill_index(reports);
  for (size_t index = 0; index < reports.size(); ++index)
    html += drill_section(reports[index], index);
  return html + "</body></html>\n";
}

}  // namespace keelson::drill
