// A drill is a test suite, and each verdict of each round a test case.
#include "store/backup/image.h"
#include "tools/drill/report/text.h"

namespace keelson::drill {
namespace {

struct JunitSuite {
  std::string cases;
  int tests = 0;
  int failures = 0;
  int errors = 0;

  void add(const std::string& group, const std::string& name, const std::string& content) {
    ++tests;
    cases += fmt::format("    <testcase classname=\"{}\" name=\"{}\">{}</testcase>\n",
                         as_markup(group), as_markup(name), content);
  }
};

std::string junit_problem(std::string_view element, const std::string& message,
                          const std::vector<std::string>& facts, const std::string& command) {
  std::string text;
  for (const std::string& fact : facts) text += fmt::format("{}\n", as_markup(fact));
  return fmt::format("<{0} message=\"{1}\">{2}Run it again with: {3}</{0}>", element,
                     as_markup(message), text, as_markup(command));
}

void add_round(const Report& report, size_t index, JunitSuite& suite) {
  const Round& round = report.rounds[index];
  const std::string group = fmt::format("{}.{}.round-{}", report.target, report.drill, index + 1);
  const std::string command = report.command_for(round);
  for (const Verdict& verdict : round.verdicts) {
    suite.failures += int{!verdict.passed};
    suite.add(group, verdict.name,
              verdict.passed
                  ? fmt::format("<system-out>{}</system-out>", as_markup(verdict.summary))
                  : junit_problem("failure", verdict.summary, verdict.evidence, command));
  }
  if (round.error.empty() && !round.verdicts.empty()) return;
  ++suite.errors;
  suite.add(group, "steps",
            junit_problem("error", round.error.empty() ? "nothing was judged" : round.error, {},
                          command));
}

}  // namespace

std::string to_junit(const std::vector<Report>& reports) {
  std::string xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"drills\">\n";
  for (const Report& report : reports) {
    JunitSuite suite;
    for (size_t index = 0; index < report.rounds.size(); ++index) add_round(report, index, suite);
    if (report.rounds.empty()) {
      ++suite.errors;
      suite.add(report.drill, "steps", junit_problem("error", "no round ran", {}, report.rerun));
    }
    const std::string started = format_time(report.started);
    xml += fmt::format(
        "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" time=\"{:.3f}\" "
        "timestamp=\"{}\">\n    <properties><property name=\"seed\" value=\"{}\"/></properties>\n"
        "{}  </testsuite>\n",
        as_markup(report.drill), suite.tests, suite.failures, suite.errors,
        std::chrono::duration<double>(report.duration()).count(),
        started.substr(0, started.find('.')), report.seed, suite.cases);
  }
  return xml + "</testsuites>\n";
}

}  // namespace keelson::drill
