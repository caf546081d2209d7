#include "controllers/summary/table.h"

#include <random>

#include "tests/controllers/placement/scene.h"

namespace keelson::summary {
namespace {

namespace make = test::fleet;
using test::must;
using testing::HasSubstr;

Result<Query> query_of(const char* spec) {
  return Query::compile(must(controllers::decode_fields<StatusSummary::Spec>(Json::parse(spec))));
}

constexpr const char* everything = R"json({
  "objects": {"resource": "configmaps"},
  "filter": "status.?hidden != optional.of(true)",
  "groupBy": [{"name": "region", "expression": "location.labels.region"}],
  "aggregates": [{"name": "all", "function": "Count"},
                 {"name": "ready", "function": "Count", "expression": "report.ready"},
                 {"name": "sum", "function": "Sum", "expression": "status.?n"},
                 {"name": "min", "function": "Min", "expression": "status.?n"},
                 {"name": "max", "function": "Max", "expression": "status.?n"},
                 {"name": "mean", "function": "Average", "expression": "status.?n"}]})json";

class Summaries : public testing::Test {
 protected:
  Summaries() {
    scene.apply({make::name_space("shop"), make::config_map("shop", "m"),
                 make::placement_of("all", "shop"), make::location("a", {{"region", "north"}}),
                 make::location("b", {{"region", "north"}}),
                 make::location("c", {{"region", "south"}})});
  }

  void report(const std::string& site, const Json& status,
              const std::string& key = "configmaps/shop/m") {
    scene.report(site, {{key, scene.applied(site, key, status)}});
  }
  Json answer(Table& table) {
    table.touch(scene.sites.take_touches());
    while (table.step()) continue;
    return controllers::encode_fields(table.status());
  }

  placement::Scene scene;
};

TEST_F(Summaries, filters_groups_and_combines) {
  Table table(must(query_of(everything)), scene.sites);
  report("a", {{"n", 1}});
  report("b", {{"n", 4}});
  report("c", Json::object());
  EXPECT_EQ(answer(table)["rows"],
            Json::parse(R"([["north",2,2,5,1,4,2.5], ["south",1,1,0,null,null,null]])"));
  report("b", {{"n", 4}, {"hidden", true}});
  report("c", {{"hidden", true}});
  EXPECT_EQ(answer(table)["rows"], Json::parse(R"([["north",1,1,1,1,1,1]])"));
}

TEST_F(Summaries, a_silent_site_is_stale_and_not_healthy) {
  Table table(must(query_of(everything)), scene.sites);
  report("a", {{"n", 1}});
  scene.now += std::chrono::seconds(10);
  report("b", {{"n", 4}});
  scene.sites.expire(scene.now + std::chrono::seconds(10));
  const Json status = answer(table);
  EXPECT_EQ(status["rows"], Json::parse(R"([["north",1,1,4,4,4,4]])"));
  EXPECT_EQ(status["staleNames"], Json::array({"a", "c"}));
  EXPECT_EQ(status["reportingLocations"], 1);
  EXPECT_EQ(status["locations"], 3);
}

TEST_F(Summaries, a_report_on_an_earlier_body_is_not_ready) {
  Table table(must(query_of(everything)), scene.sites);
  report("a", {{"n", 1}});
  scene.apply({make::config_map("shop", "m", "2")});
  EXPECT_EQ(answer(table)["rows"], Json::parse(R"([["north",1,0,1,1,1,1]])"));
}

TEST_F(Summaries, an_input_that_fails_is_counted_and_left_out) {
  Table table(must(query_of(R"({"objects": {"name": "m"},
    "aggregates": [{"name": "sum", "function": "Sum", "expression": "status.n"}]})")),
              scene.sites);
  report("a", {{"n", 9'007'199'254'740'993}});
  report("b", {{"n", "many"}});
  report("c", Json::object());
  Json status = answer(table);
  EXPECT_EQ(status["rows"].dump(), "[[9007199254740993]]");
  EXPECT_EQ(status["failedReports"], 2);
  EXPECT_THAT(status["errors"].dump(), HasSubstr("sum: no such key"));

  // Nothing of the large value lingers as a rounding error.
  report("b", {{"n", 0.25}});
  report("a", {{"n", 1e30}});
  report("c", {{"n", 0}});
  answer(table);
  report("a", {{"n", 1}});
  status = answer(table);
  EXPECT_EQ(status["rows"].dump(), "[[1.25]]");
  EXPECT_FALSE(status.contains("errors"));
}

TEST_F(Summaries, one_report_costs_one_evaluation) {
  constexpr int objects = 50;
  for (int i = 0; i < objects; ++i) scene.apply({make::config_map("shop", fmt::format("m{}", i))});
  Table table(must(query_of(everything)), scene.sites);
  for (const char* site : {"a", "b", "c"}) report(site, {{"n", 1}});
  answer(table);
  const uint64_t before = table.evaluations();
  report("a", {{"n", 2}});
  answer(table);
  EXPECT_EQ(table.evaluations() - before, 1);
  scene.apply({make::config_map("shop", "new")});
  answer(table);
  EXPECT_EQ(table.evaluations() - before, 1 + 3);
}

TEST_F(Summaries, kept_up_through_random_changes_it_equals_one_made_afresh) {
  std::mt19937_64 random(test::seed());
  const auto below = [&](int bound) {
    return static_cast<int>(random() % static_cast<uint64_t>(bound));
  };
  Query query = must(query_of(everything));
  StatusSummary::Spec narrowed = query.spec();
  narrowed.objects.placement = "p0";
  narrowed.locations = {{.labels = {{"region", "r0"}}}};
  const std::vector<Query> queries{query, must(Query::compile(narrowed))};
  Table first(queries[0], scene.sites);
  Table second(queries[1], scene.sites);
  scene.apply({make::name_space("n0"), make::name_space("n1")});
  for (int step = 0; step < 600; ++step) {
    const std::string site = fmt::format("s{}", below(4));
    const std::string ns = fmt::format("n{}", below(2));
    const Json region = {{"region", fmt::format("r{}", below(2))}};
    const bool gone = below(5) == 0;
    const int choice = below(8);
    if (choice == 0)
      scene.apply({make::location(site, below(6) == 0 ? Json::object() : region)}, gone);
    if (choice == 1)
      scene.apply({make::placement_of(fmt::format("p{}", below(2)), ns, region)}, gone);
    if (choice == 2) {
      scene.apply({make::config_map(ns, fmt::format("m{}", below(3)), std::to_string(below(2)))},
                  gone);
    }
    if (choice == 3) scene.sites.expire(scene.now += std::chrono::seconds(below(8)));
    if (choice > 3 && scene.sites.find(site) != nullptr && !scene.keys_at(site).empty()) {
      const std::vector<std::string> keys = scene.keys_at(site);
      report(site, {{"n", below(100) / 8.0}, {"hidden", gone}}, keys[random() % keys.size()]);
    }
    const placement::Touches touches = scene.sites.take_touches();
    first.touch(touches);
    second.touch(touches);
    if (below(3) == 0) continue;
    Table fresh_first(queries[0], scene.sites);
    Table fresh_second(queries[1], scene.sites);
    ASSERT_EQ(answer(first), answer(fresh_first)) << step;
    ASSERT_EQ(answer(second), answer(fresh_second)) << step;
  }
}

TEST(Query, each_mistake_is_named) {
  const auto mistakes = query_of(R"({"filter": "location.name",
    "groupBy": [{"name": "a", "expression": "location.labels"}, {"name": "a", "expression": "nothing"}],
    "aggregates": [{"name": "b", "function": "Sum"}, {"name": "c", "function": "Max", "expression": "'x'"},
                   {"name": "d", "function": "Count", "expression": "1 +"}]})");
  ASSERT_FALSE(mistakes);
  std::vector<std::string> fields;
  for (const Cause& cause : mistakes.error().causes) fields.push_back(cause.field);
  EXPECT_THAT(fields, testing::ElementsAre(
                          "spec.filter", "spec.groupBy[0].expression", "spec.groupBy[1].name",
                          "spec.groupBy[1].expression", "spec.aggregates[0].expression",
                          "spec.aggregates[1].expression", "spec.aggregates[2].expression"));
}

}  // namespace
}  // namespace keelson::summary
