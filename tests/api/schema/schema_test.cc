// What the scripts cannot show: limits, metadata, JSONPath, and where Keelson differs on purpose.
#include "api/schema/schema.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "api/schema/json_path.h"
#include "api/schema/metadata.h"
#include "tests/api/schema/script/script.h"

namespace keelson::schema {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Schema with_spec(std::string_view spec) {
  return Schema::compile(test::script::root_schema(Json::parse(spec)), "").value();
}

std::string faults_of_root(std::string_view root) {
  const auto compiled = Schema::compile(Json::parse(root), "root");
  return compiled ? "" : describe(compiled.error());
}

TEST(Schema, pruning_names_each_unknown_field_and_cleans_metadata) {
  const Schema schema = with_spec(R"({"type":"array","items":{"type":"object"}})");
  Json object = R"({"kind":"K","extra":1,"spec":[{},{"x":1}],"metadata":{"name":"a","nam":"b",
      "labels":{},"annotations":{"a":null},"generation":0,"creationTimestamp":null,"deletionGracePeriodSeconds":0}})"_json;
  EXPECT_THAT(schema.prune(object), ElementsAre("extra", "metadata.nam", "spec[1].x"));
  EXPECT_EQ(object, R"({"kind":"K","spec":[{},{}],
                        "metadata":{"name":"a","annotations":{"a":""},"deletionGracePeriodSeconds":0}})"_json);
}

TEST(Schema, defaults_say_whether_they_changed_anything) {
  const Schema schema = with_spec(R"({"type":"integer","default":1})");
  Json object = Json::object();
  EXPECT_TRUE(schema.apply_defaults(object));
  EXPECT_FALSE(schema.apply_defaults(object));
}

TEST(Schema, bounds_are_exact_for_64_bit_integers) {
  const Schema schema = with_spec(R"({"type":"integer","maximum":9007199254740992})");
  EXPECT_EQ(schema.validate({{"spec", 9007199254740992}}).size(), 0U);
  EXPECT_EQ(schema.validate({{"spec", 9007199254740993}}).size(), 1U);
}

TEST(Schema, unknown_and_mistyped_keywords_are_refused_by_name) {
  EXPECT_EQ(faults_of_root(R"({"type":"object","const":1})"),
            "root.const: Forbidden: const is not supported");
  EXPECT_THAT(faults_of_root(R"({"type":"object","maxProperties":"1"})"),
              HasSubstr("root.maxProperties: "));
  EXPECT_THAT(faults_of_root(R"({"type":"object","properties":{"a":5}})"),
              HasSubstr("root.properties[a]: "));
  EXPECT_THAT(faults_of_root("[]"), HasSubstr("root.type: Required value"));
}

TEST(Schema, the_root_is_an_object_that_constrains_only_the_name_of_its_metadata) {
  EXPECT_THAT(faults_of_root(R"({"type":"string"})"), HasSubstr("must be object at the root"));
  EXPECT_THAT(faults_of_root(R"({"type":"object","properties":{"metadata":{"type":"object",
      "properties":{"labels":{"type":"object"}}}}})"),
              HasSubstr("must not specify anything other than name and generateName"));
  EXPECT_THAT(faults_of_root(R"({"type":"object","anyOf":[{"properties":{"a":{}}}]})"),
              HasSubstr("root.properties[a]: Required value: because it is defined in"));

  const auto schema = Schema::compile(R"({"type":"object",
      "x-kubernetes-validations":[{"rule":"self.metadata.name != self.kind"}],
      "properties":{"metadata":{"type":"object","properties":{"name":{"type":"string","pattern":"^a"}}}}})"_json,
                                      "");
  EXPECT_THAT(
      describe(schema.value().validate(R"({"kind":"b","metadata":{"name":"b"}})"_json)),
      testing::AllOf(HasSubstr("metadata.name in body should match"), HasSubstr("<nil>: ")));
}

TEST(Schema, a_huge_bad_object_gets_a_bounded_answer) {
  const Schema schema = with_spec(R"({"type":"array","items":{"type":"string","pattern":"^a"}})");
  EXPECT_EQ(schema.validate({{"spec", std::vector<int>(10 * max_causes)}}).size(), max_causes);
  EXPECT_LT(describe(schema.validate({{"spec", {std::string(100'000, 'b')}}})).size(), 5000U);
}

TEST(Schema, rules_stop_at_the_cost_limit_of_a_rule_and_of_an_object) {
  const Schema schema = with_spec(R"-({"type":"array","items":{"type":"string",
      "x-kubernetes-validations":[{"rule":"lists.range(90).all(i, !self.contains('b'))"}]}})-");
  const std::string fits(100'000, 'a');
  EXPECT_EQ(describe(schema.validate({{"spec", {fits}}})), "");
  EXPECT_THAT(describe(schema.validate({{"spec", {fits + fits}}})),
              HasSubstr("call cost exceeds limit"));
  EXPECT_EQ(describe(schema.validate({{"spec", std::vector(20, fits)}})),
            "spec[11]: Invalid value: \"string\": validation failed due to running out of cost "
            "budget, no further validation rules will be run");
}

TEST(Metadata, a_field_of_the_wrong_type_is_named) {
  const auto field_of = [](std::string_view metadata) {
    return find_mistyped_metadata(Json::parse(metadata)).value_or(Cause()).field;
  };
  EXPECT_EQ(field_of(R"({"name":"a","labels":null,"annotations":{"time":"x"},"other":1})"), "");
  EXPECT_EQ(field_of("[]"), "metadata");
  EXPECT_EQ(field_of(R"({"labels":{"a":1}})"), "metadata.labels.a");
  EXPECT_EQ(field_of(R"({"finalizers":[null]})"), "metadata.finalizers[0]");
  EXPECT_EQ(field_of(R"({"ownerReferences":[{"controller":"yes"}]})"),
            "metadata.ownerReferences[0].controller");
  EXPECT_EQ(field_of(R"({"deletionTimestamp":"soon"})"), "metadata.deletionTimestamp");
}

TEST(Metadata, names_annotations_and_controllers_have_limits) {
  const auto faults = [](const Json& metadata) { return describe(validate_metadata(metadata)); };
  EXPECT_EQ(faults({{"name", std::string(253, 'a')}, {"generateName", "a-"}}), "");
  EXPECT_THAT(faults({{"name", std::string(254, 'a')}}), HasSubstr("no more than 253 characters"));
  EXPECT_THAT(faults({{"name", "a..b"}}), HasSubstr("RFC 1123 subdomain"));
  EXPECT_EQ(faults({{"annotations", {{"a", std::string(max_annotation_bytes, 'x')}}}}),
            "metadata.annotations: Too long: may not be more than 262144 bytes");
  const Json owner =
      R"({"apiVersion":"v1","kind":"K","name":"n","uid":"1","controller":true})"_json;
  EXPECT_THAT(faults({{"ownerReferences", {owner, owner}}}), HasSubstr("Only one reference"));
}

TEST(JsonPath, finds_what_printer_columns_ask_for) {
  const Json document =
      R"({"labels":{"a.b/c":"x"},"list":[{"type":"A","n":1},{"type":"Ready","n":2,"on":true}]})"_json;
  const std::map<std::string, std::string> cases{{R"(.labels.a\.b/c)", R"(["x"])"},
                                                 {".labels['a.b/c']", R"(["x"])"},
                                                 {".labels.*", R"(["x"])"},
                                                 {".list[*].n", "[1,2]"},
                                                 {".list[0].n", "[1]"},
                                                 {".list[-1].n", "[2]"},
                                                 {".list[1:].n", "[2]"},
                                                 {".list[2].n", "[]"},
                                                 {"..n", "[1,2]"},
                                                 {R"(.list[?(@.type=="Ready")].n)", "[2]"},
                                                 {".list[?(@.type != 'Ready')].n", "[1]"},
                                                 {".list[?(@.n<2)].n", "[1]"},
                                                 {".list[?(@.n>=2)].n", "[2]"},
                                                 {".list[?(@.on)].n", "[2]"},
                                                 {".list[?(@.on==true)].n", "[2]"},
                                                 {".labels[0].absent", "[]"}};
  for (const auto& [text, expected] : cases) {
    const JsonPath path = JsonPath::parse(text).value();
    Json found = Json::array();
    for (const Json* match : path.all(document)) found.push_back(*match);
    EXPECT_EQ(found.dump(), expected) << text;
    EXPECT_EQ(path.first(document), found.empty() ? nullptr : path.all(document).front()) << text;
  }
  for (const char* bad : {"list", ".list[", ".list[?(@.n==)]", ".list[a]", "..a..b"}) {
    EXPECT_FALSE(JsonPath::parse(bad)) << bad;
  }
}

}  // namespace
}  // namespace keelson::schema
