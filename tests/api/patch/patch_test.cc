// What the scripts of tests/api/schema cannot show: limits, strategic patches, and the entries of
// managedFields as a whole.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "api/patch/apply.h"
#include "api/patch/managers.h"
#include "tests/api/patch/sample.h"

namespace keelson::patch {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Writer by(std::string_view manager, std::string_view time = "2027-01-01T00:00:00Z") {
  return {manager, "example.test/v1", "", time};
}

Json object_with(std::string_view spec) {
  return {{"metadata", {{"uid", "1"}}}, {"spec", Json::parse(spec)}};
}

Json updated(const Json* old, Json next, const Writer& writer) {
  record_update(sample_schema(), old, next, writer);
  return next;
}

Json applied(const Json* live, const Json& config, const Writer& writer) {
  return apply(sample_schema(), live, config, writer, false).value();
}

std::vector<std::string> owners(const Json& object) {
  std::vector<std::string> lines;
  for (const Json& entry : object.at("metadata").value("managedFields", Json::array())) {
    lines.push_back(fmt::format("{} {}", entry.value("manager", ""),
                                fmt::join(paths_of(fields_of(entry)), " ")));
  }
  return lines;
}

std::string refusal_of(Json target, const Json& operations) {
  const auto done = json_patch(target, operations);
  return done ? "" : done.error().message;
}

TEST(JsonPatch, the_number_of_operations_is_limited) {
  const Json operation = R"({"op":"add","path":"/a","value":1})"_json;
  EXPECT_EQ(refusal_of(Json::object(), std::vector(max_operations, operation)), "");
  EXPECT_THAT(refusal_of(Json::object(), std::vector(max_operations + 1, operation)),
              HasSubstr("10000"));
}

TEST(JsonPatch, copies_cannot_multiply_an_object_without_bound) {
  const Json doubling = R"({"op":"copy","from":"/a","path":"/a/-"})"_json;
  EXPECT_THAT(refusal_of({{"a", {std::string(100'000, 'x')}}}, std::vector(60, doubling)),
              HasSubstr("copies more"));
}

TEST(JsonPatch, moves_cannot_nest_an_object_without_bound) {
  Json operations;
  for (std::size_t i = 0; i < max_patched_depth; ++i) {
    operations.push_back(R"({"op":"add","path":"/b","value":{}})"_json);
    operations.push_back(R"({"op":"move","from":"/a","path":"/b/a"})"_json);
    operations.push_back(R"({"op":"move","from":"/b","path":"/a"})"_json);
  }
  EXPECT_THAT(refusal_of({{"a", 1}}, operations), HasSubstr("deeper than 256"));
}

TEST(JsonPatch, a_refusal_names_the_path) {
  EXPECT_THAT(refusal_of(Json::object(), R"([{"op":"remove","path":"/a/b"}])"_json),
              HasSubstr("\"/a/b\""));
  EXPECT_THAT(refusal_of(Json::object(), R"([{"op":"remove","path":"a"}])"_json),
              HasSubstr("starts with /"));
}

TEST(StrategicPatch, merges_lists_and_obeys_directives) {
  const Json stored =
      object_with(R"({"args":["a"],"tags":["a","b"],"items":[{"k":"a","v":1},{"k":"b"}]})");
  struct Case {
    std::string patch;
    std::string field;
    std::string expected;
  };
  const std::vector<Case> cases{
      {R"({"args":["b"]})", "args", R"(["b"])"},
      {R"({"args":null})", "args", "null"},
      {R"({"tags":["c","b"]})", "tags", R"(["c","a","b"])"},
      {R"({"$deleteFromPrimitiveList/tags":["a"]})", "tags", R"(["b"])"},
      {R"({"$setElementOrder/tags":["b","a"]})", "tags", R"(["b","a"])"},
      {R"({"$setElementOrder/tags":["b","c"],"tags":["c"]})", "tags", R"(["a","b","c"])"},
      {R"({"items":[{"k":"b","v":2}]})", "items", R"([{"k":"a","v":1},{"k":"b","v":2}])"},
      {R"({"items":[{"k":"a","$patch":"delete"}]})", "items", R"([{"k":"b"}])"},
      {R"({"items":[{"k":"c"},{"$patch":"replace"}]})", "items", R"([{"k":"c"}])"},
      {R"({"$patch":"replace","args":["z"]})", "tags", "null"},
      {R"({"$retainKeys":["args"]})", "tags", "null"},
      {R"({"$retainKeys":["args"]})", "args", R"(["a"])"}};
  for (const Case& test : cases) {
    Json target = stored;
    ASSERT_TRUE(strategic_patch(target, object_with(test.patch), sample_schema())) << test.patch;
    EXPECT_EQ(target["spec"][test.field].dump(), test.expected) << test.patch;
  }
  for (const char* bad : {R"({"items":[{"v":1}]})", R"({"$patch":"other"})", R"({"$retainKeys":1})",
                          R"({"$retainKeys":[],"args":[]})"}) {
    Json target = stored;
    EXPECT_FALSE(strategic_patch(target, object_with(bad), sample_schema())) << bad;
  }
}

TEST(ManagedFields, a_write_owns_only_what_it_can_reach) {
  const Json sent =
      R"({"kind":"K","metadata":{"name":"n","labels":{"a":"1"}},"spec":{"n":1},"status":{"phase":"Up"}})"_json;
  Writer writer = by("a");
  writer.reach = Reach::all_but_status;
  EXPECT_THAT(owners(applied(nullptr, sent, writer)), ElementsAre("a .metadata.labels.a .spec.n"));
  writer.reach = Reach::only_status;
  EXPECT_THAT(owners(updated(nullptr, sent, writer)), ElementsAre("a .status .status.phase"));
}

TEST(ManagedFields, a_client_may_replace_or_clear_them_but_not_damage_them) {
  const Json old = updated(nullptr, object_with(R"({"n":1})"), by("a"));
  const auto after_sending = [&](std::string_view entries) {
    Json next = old;
    next["metadata"]["managedFields"] = Json::parse(entries);
    return owners(updated(&old, next, by("b")));
  };
  EXPECT_THAT(after_sending("[]"), ElementsAre("a .spec .spec.n"));
  EXPECT_THAT(after_sending("[{}]"), ElementsAre());
  constexpr std::string_view entry =
      R"([{{"manager":"c","operation":"Apply","apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{}}}])";
  EXPECT_THAT(after_sending(fmt::format(entry, R"({"f:spec":{"f:tags":{"v: \"a\"":{}}}})")),
              ElementsAre(R"(c .spec.tags[="a"])"));
  EXPECT_THAT(after_sending(fmt::format(entry, R"({"f:spec":1})")), ElementsAre("a .spec .spec.n"));
}

TEST(ManagedFields, an_untracked_object_is_tracked_from_its_first_apply) {
  const Json untracked = object_with(R"({"n":1})");
  EXPECT_THAT(owners(updated(&untracked, object_with(R"({"n":2})"), by("a"))), ElementsAre());
  EXPECT_THAT(owners(applied(&untracked, object_with(R"({"m":1})"), by("a"))),
              ElementsAre("a .spec.m", "before-first-apply .spec .spec.n"));
}

TEST(ManagedFields, the_oldest_updaters_are_merged) {
  Json object = applied(nullptr, object_with("{}"), by("first"));
  for (std::size_t i = 10; i < 12 + max_updaters; ++i) {
    Json next = object;
    next["spec"][std::to_string(i)] = 1;
    object = updated(&object, next, by(std::to_string(i), fmt::format("2027-01-01T00:00:{}Z", i)));
  }
  EXPECT_EQ(owners(object).size(), 1 + max_updaters);
  EXPECT_EQ(owners(object)[1], "ancient-changes .spec.10 .spec.11 .spec.12");
}

TEST(Apply, a_repeat_changes_nothing_and_a_change_sets_the_time) {
  constexpr std::string_view later = "2027-02-02T00:00:00Z";
  const Json live = applied(nullptr, object_with(R"({"n":1})"), by("a"));
  EXPECT_EQ(applied(&live, object_with(R"({"n":1})"), by("a", later)), live);
  Json next = applied(&live, object_with(R"({"n":2})"), by("a", later));
  EXPECT_EQ(next["metadata"]["managedFields"][0]["time"], later);
  EXPECT_FALSE(same_but_for_times(live, next));
  next["spec"]["n"] = 1;
  EXPECT_TRUE(same_but_for_times(live, next));
  next["metadata"]["labels"] = {{"a", "1"}};
  EXPECT_FALSE(same_but_for_times(live, next));
}

TEST(Apply, a_configuration_that_does_not_fit_names_its_fields) {
  const auto refusal =
      apply(sample_schema(), nullptr, R"({"spek":1,"spec":{"args":[1],"items":[{"v":1}]}})"_json,
            by("a"), false)
          .error();
  EXPECT_THAT(refusal.causes, ElementsAre(testing::Field(&Cause::field, "spec.args[0]"),
                                          testing::Field(&Cause::field, "spec.items[0]"),
                                          testing::Field(&Cause::field, "spek")));
}

TEST(Apply, kubectl_takes_over_what_it_applied_from_the_client_side) {
  constexpr std::string_view key = "kubectl.kubernetes.io/last-applied-configuration";
  Json sent = object_with(R"({"n":1,"edited":2})");
  sent["metadata"]["annotations"][key] = R"({"spec":{"n":1,"edited":1}})";
  const Json live = updated(nullptr, sent, by("kubectl-client-side-apply"));

  const Json config = R"({"spec":{"n":5}})"_json;
  EXPECT_EQ(applied(&live, config, by("kubectl"))["metadata"]["annotations"][key],
            config.dump() + '\n');
  EXPECT_FALSE(apply(sample_schema(), &live, config, by("other"), false));
  EXPECT_EQ(
      apply(sample_schema(), &live, object_with(R"({"edited":1})"), by("kubectl"), false)
          .error()
          .message,
      R"(Apply failed with 1 conflict: conflict with "kubectl-client-side-apply" using example.test/v1: .spec.edited)");
}

}  // namespace
}  // namespace keelson::patch
