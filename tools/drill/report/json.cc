#include <algorithm>
#include <nlohmann/json.hpp>

#include "store/backup/image.h"
#include "tools/drill/report/text.h"

namespace keelson::drill {
namespace {

using Document = nlohmann::ordered_json;

double in_seconds(Elapsed time) { return std::chrono::duration<double>(time).count(); }

Document document_of(const Verdict& verdict) {
  return {{"name", verdict.name},
          {"passed", verdict.passed},
          {"summary", verdict.summary},
          {"evidence", verdict.evidence}};
}

Document document_of(const Span& span) {
  return {{"kind", name_of(span.kind)},
          {"name", span.name},
          {"text", span.text},
          {"begin_seconds", in_seconds(span.begin)},
          {"end_seconds", in_seconds(span.end)}};
}

Document document_of(const Sample& sample) {
  Document document = {{"begin_seconds", in_seconds(sample.begin)},
                       {"seconds", in_seconds(sample.length)},
                       {"writes", sample.writes},
                       {"failures", sample.failures}};
  if (sample.writes == 0) return document;
  document["mean_latency_seconds"] = in_seconds(sample.total_latency / sample.writes);
  document["max_latency_seconds"] = in_seconds(sample.max_latency);
  document["revision"] = sample.revision.value;
  return document;
}

template <typename T>
Document documents_of(const std::vector<T>& items) {
  Document list = Document::array();
  for (const T& item : items) list.push_back(document_of(item));
  return list;
}

// Seeds are strings, since many readers of JSON would round them.
Document document_of(const Report& report) {
  Document rounds = Document::array();
  for (const Round& round : report.rounds) {
    rounds.push_back({{"seed", std::to_string(round.seed)},
                      {"passed", round.passed()},
                      {"error", round.error},
                      {"command", report.command_for(round)},
                      {"seconds", in_seconds(round.duration)},
                      {"slowest_recovery_seconds", in_seconds(round.slowest_recovery)},
                      {"faults", round.faults},
                      {"counts", round.counts},
                      {"verdicts", documents_of(round.verdicts)},
                      {"timeline", documents_of(round.timeline)},
                      {"samples", documents_of(round.samples)}});
  }
  return {{"name", report.drill},
          {"proves", report.proves},
          {"target", report.target},
          {"seed", std::to_string(report.seed)},
          {"passed", report.passed()},
          {"started", format_time(report.started)},
          {"seconds", in_seconds(report.duration())},
          {"faults", report.faults()},
          {"counts", report.counts()},
          {"rounds", std::move(rounds)}};
}

}  // namespace

std::string to_json(const std::vector<Report>& reports) {
  Document document = {
      {"passed", !reports.empty() && std::ranges::all_of(reports, &Report::passed)},
      {"drills", Document::array()}};
  for (const Report& report : reports) document["drills"].push_back(document_of(report));
  // All in ASCII, so that it is as harmless on a terminal as anywhere else.
  return document.dump(2, ' ', true, Document::error_handler_t::replace) + "\n";
}

}  // namespace keelson::drill
