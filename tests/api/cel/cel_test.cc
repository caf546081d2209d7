#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "api/cel/program.h"
#include "tests/api/schema/script/script.h"

namespace keelson::cel {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

// The result as JSON, or "refused: ..." or "fails: ...".
std::string outcome(std::string_view source, const Json& self = "text",
                    const TypePtr& type = plain(Kind::dyn), std::int64_t allowance = max_cost) {
  const auto program = Program::compile(source, {{"self", type}});
  if (!program) return "refused: " + program.error();
  Budget budget{allowance};
  const auto result = program->evaluate(std::array{&self}, budget);
  return result ? result->dump() : "fails: " + result.error().message;
}

std::string repeated(std::string_view text, std::size_t times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

TEST(Cel, expressions_have_the_outcomes_of_kubernetes) {
  const auto expressions = test::script::expressions();
  ASSERT_GT(expressions.size(), 100U);
  for (const auto& expression : expressions) {
    EXPECT_THAT(outcome(expression.source, "text", plain(Kind::string)),
                StartsWith(expression.outcome))
        << expression.source;
  }
}

TEST(Cel, a_mistake_is_pointed_at) {
  EXPECT_EQ(outcome("true &&\n 'é' == other"),
            "refused: ERROR: <input>:2:9: undeclared reference to 'other' (in container '')\n"
            " |  'é' == other\n"
            " | ........^");
}

TEST(Cel, untyped_variables_are_read_as_they_are_and_results_come_back_as_json) {
  const Json sites =
      R"([{"zone":"a","load":1.5,"id":9007199254740993},{"zone":"b","load":2,"id":null}])"_json;
  EXPECT_EQ(outcome("self.filter(s, s.load < 2).map(s, {s.zone: s.id})", sites),
            R"([{"a":9007199254740993}])");
  EXPECT_EQ(outcome("self[1].id == null && has(self[1].id)", sites), "true");
  EXPECT_EQ(outcome("self[0].region", sites), "fails: no such key: region");
  EXPECT_EQ(outcome("[dyn(duration('1m')), dyn(timestamp(0)), dyn(b'a'), dyn(optional.none())]"),
            R"(["60s","1970-01-01T00:00:00Z","YQ==",null])");
}

TEST(Cel, data_that_belies_its_type_fails_cleanly) {
  EXPECT_EQ(outcome("self + 1", "text", plain(Kind::int64)),
            "fails: invalid data, expected int, got \"text\"");
  EXPECT_EQ(outcome("self.size()", 1, plain(Kind::string)), "fails: no such overload");
  EXPECT_EQ(outcome("self.join()", Json::array({1}), list_of(plain(Kind::string))),
            "fails: no such overload");
}

TEST(Cel, a_program_knows_its_type_and_which_variables_it_reads) {
  const auto program = Program::compile("[1].map(a, a + b)", {{"a"}, {"b"}}).value();
  EXPECT_FALSE(program.reads(0));
  EXPECT_TRUE(program.reads(1));
  EXPECT_EQ(type_name(program.result_type()), "list(int)");
  Budget budget;
  const Json one = 1;
  EXPECT_EQ(program.test(std::array{&one, &one}, budget).error().message,
            "expected a bool, got list");
  EXPECT_EQ(program.test({}, budget).error().message, "no such attribute(s): b");
}

TEST(Cel, nesting_and_length_are_limited) {
  const std::size_t past = max_nesting + 1;
  EXPECT_EQ(outcome(repeated("(", max_nesting - 1) + "1" + repeated(")", max_nesting - 1)), "1");
  EXPECT_EQ(outcome(repeated("true && ", 5000) + "true"), "true");
  for (const std::string& source :
       {repeated("(", 50'000), repeated("[", 50'000), repeated("!", past) + "true",
        "1" + repeated(" + 1", past), "self" + repeated(".a", past),
        repeated("true ? 1 : ", past) + "1",
        "[1]" + repeated(".map(l, " + repeated("[", 100) + "l" + repeated("]", 100) + ")", 100)}) {
    EXPECT_THAT(outcome(source), HasSubstr("recursion limit exceeded"));
  }
  EXPECT_THAT(outcome("[1]" + repeated(".map(m, {m: m})", 60) + " == 1"),
              HasSubstr("map key type"));
  EXPECT_THAT(outcome(repeated(" ", max_source_bytes) + "1"), HasSubstr("at most 100000 bytes"));
}

TEST(Cel, every_way_to_spend_time_or_memory_meets_the_cost_limit) {
  const Json self{{"list", std::vector<int>(300)}, {"text", std::string(3000, 'a')}};
  const std::vector<std::string> sources{
      "self.list.all(a, self.list.all(b, true))",
      "self.list.all(a, self.list.all(b, true)) || true",
      "self.list.all(a, self == self)",
      "self.list.all(a, self.text.contains('a'))",
      "lists.range(9223372036854775807)",
      "sets.intersects(self.list, self.list.map(x, 1))",
      "self.text.replace('a', self.text)",
      "self.list.map(x, '').join(self.text)",
      "self.text.matches(self.text + '.*')",
      "[self.text]" + repeated(".map(s, s + s)", 40),
      "[1]" + repeated(".map(l, [l, l])", 60),
      "'%s'.format([[1]" + repeated(".map(l, [l, l])", 60) + "])"};
  for (const std::string& source : sources) {
    EXPECT_THAT(outcome(source, self, plain(Kind::dyn), 20'000), HasSubstr("cost limit exceeded"))
        << source;
  }
}

TEST(Cel, runs_share_a_budget) {
  const auto program = Program::compile("lists.range(100).all(i, i >= 0)", {}).value();
  Budget budget{800};
  EXPECT_TRUE(program.test({}, budget).value());
  EXPECT_TRUE(program.test({}, budget).error().too_costly);
  EXPECT_EQ(budget.left, 0);
}

TEST(Cel, time_zones_are_names_and_never_paths) {
  EXPECT_EQ(outcome("timestamp('2024-07-01T00:00:00Z').getHours('Europe/Oslo')"), "2");
  EXPECT_THAT(outcome("timestamp(0).getHours('../zoneinfo/UTC')"),
              StartsWith("fails: unknown time zone"));
}

}  // namespace
}  // namespace keelson::cel
