#include <gmock/gmock.h>

#include <boost/property_tree/xml_parser.hpp>
#include <nlohmann/json.hpp>
#include <sstream>

#include "tests/support/scratch.h"
#include "tools/drill/check/history.h"
#include "tools/drill/report/terminal.h"

namespace keelson::drill {
namespace {

using testing::HasSubstr;
using testing::Not;

// Markup, a terminal's escape, a forged line, a NUL, a right-to-left override, and a stray byte.
const std::string hostile = std::string("<script>alert('&\"')</script>]]>\x1b[2J\nPASS") + '\0' +
                            "\u202e\xff";  // NOLINT(misc-misleading-bidirectional)

Report hostile_report() {
  History history(7);
  history.note_write(Elapsed(300), Revision{5});
  history.note_failed_write();
  for (const auto kind :
       {Span::Kind::step, Span::Kind::fault, Span::Kind::recovery, Span::Kind::violation}) {
    history.record(kind, hostile, hostile, {});
  }
  history.count(hostile);
  history.judge({hostile, false, hostile, {hostile}});
  history.judge({"durability", true, hostile});
  Round round = history.round();
  round.error = hostile;
  Report report{.drill = hostile, .proves = hostile, .target = hostile, .rerun = hostile};
  report.add(round);
  return report;
}

void expect_no_controls(const std::string& text) {
  for (const std::string& raw : {std::string("\x1b"), std::string(1, '\0'), std::string("\xff"),
                                 std::string("\xe2\x80\xae"), std::string("\nPASS")}) {
    EXPECT_EQ(text.find(raw), std::string::npos) << testing::PrintToString(raw);
  }
}

TEST(Reports, the_page_keeps_text_as_text_and_stands_alone) {
  const std::string html = to_html({hostile_report(), hostile_report()});
  expect_no_controls(html);
  EXPECT_THAT(html, HasSubstr("&lt;script&gt;alert(&#39;&amp;&quot;&#39;)"));
  for (const char* absent : {"<script", "src=", "http:", "https:", "url(", "nan", "inf\""}) {
    EXPECT_THAT(html, Not(HasSubstr(absent)));
  }
}

TEST(Reports, junit_is_xml_that_counts_failures_and_errors) {
  const std::string xml = to_junit({hostile_report()});
  expect_no_controls(xml);
  std::istringstream in(xml);
  boost::property_tree::ptree tree;
  read_xml(in, tree);
  const auto& suite = tree.get_child("testsuites.testsuite");
  EXPECT_EQ(suite.get<int>("<xmlattr>.tests"), 3);
  EXPECT_EQ(suite.get<int>("<xmlattr>.failures"), 1);
  EXPECT_EQ(suite.get<int>("<xmlattr>.errors"), 1);
  EXPECT_THAT(suite.get<std::string>("testcase.failure"),
              testing::AllOf(HasSubstr("<script>alert('&\"')"), HasSubstr("--seed 7")));
}

TEST(Reports, json_has_the_verdicts_and_the_timeline) {
  const std::string text = to_json({hostile_report()});
  expect_no_controls(text);
  const auto json = nlohmann::json::parse(text);
  EXPECT_EQ(json["passed"], false);
  const auto& round = json["drills"][0]["rounds"][0];
  EXPECT_EQ(round["seed"], "7");
  EXPECT_EQ(round["timeline"].size(), 4);
  EXPECT_THAT(round["verdicts"][0]["evidence"][0].get<std::string>(), HasSubstr("\x1b[2J\nPASS"));
}

TEST(Reports, the_terminal_shows_evidence_and_the_seed_and_cannot_be_steered) {
  const test::ScratchDir scratch;
  std::FILE* file = std::fopen((scratch / "out").c_str(), "w");
  ASSERT_NE(file, nullptr);
  const Terminal terminal(file);
  const Report report = hostile_report();
  terminal.begin_drill(report);
  for (const Span& span : report.rounds[0].timeline) terminal.show(span);
  terminal.end_round(report, report.rounds[0]);
  terminal.end_drill(report);
  std::fclose(file);
  const std::string text = test::read_file(scratch / "out");
  expect_no_controls(text);
  EXPECT_THAT(text, HasSubstr("- <script>alert"));
  EXPECT_THAT(text, HasSubstr("--seed 7\n"));
}

TEST(Reports, nothing_judged_is_no_pass) {
  Report report;
  EXPECT_FALSE(report.passed());
  report.add({});
  EXPECT_FALSE(report.passed());
  EXPECT_THAT(to_junit({report}), HasSubstr("errors=\"1\""));
}

TEST(Reports, a_long_run_keeps_the_detail_of_failures_and_of_the_last_rounds) {
  Report report;
  for (int round = 0; round < 200; ++round) {
    report.add(
        {.timeline = {{}}, .faults = {{"kill", 2}}, .verdicts = {{"durability", round != 3}}});
  }
  EXPECT_EQ(report.faults().at("kill"), 400);
  EXPECT_EQ(report.rounds[3].timeline.size(), 1);
  EXPECT_TRUE(report.rounds[4].timeline.empty());
  const std::string html = to_html({report});
  EXPECT_LT(html.find("Round 4<"), html.find("Round 200<"));
  EXPECT_THAT(html, HasSubstr("179 more rounds"));
}

}  // namespace
}  // namespace keelson::drill
