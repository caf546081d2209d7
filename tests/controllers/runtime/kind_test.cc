#include "controllers/testkit/scratch_store.h"
#include "tests/controllers/support/widgets.h"

namespace keelson::controllers {
namespace {

using test::must;
using testing::HasSubstr;

enum class Tier { gold, silver };

struct Port {
  std::string name;
  uint16_t number = 0;
  void fields(Fields& field) {
    field("name", name).required();
    field("number", number).min(1);
  }
};

struct Limits {
  int files = 1024;
  void fields(Fields& field) { field("files", files); }
};

struct Gadget {
  static Kind kind() {
    return {.group = "example.com", .name = "Gadget", .short_names = {"gd"}, .scale = ScalePaths()};
  }
  struct Spec {
    std::string image;
    std::string zone = "north";
    int replicas = 1;
    bool enabled = true;
    int64_t big = 0;
    Tier tier = Tier::silver;
    std::chrono::seconds grace{30};
    std::optional<int> code;
    std::vector<Port> ports;
    std::map<std::string, Bytes> keys;
    Limits limits;
    Time until;
    Json extra;
    void fields(Fields& field) {
      field("image", image).required().immutable();
      field("zone", zone);
      field("replicas", replicas).min(0).max(9);
      field("enabled", enabled);
      field("big", big);
      field("tier", tier, {"Gold", "Silver"});
      field("grace", grace);
      field("code", code);
      field("ports", ports).keyed_by("name");
      field("keys", keys);
      field("limits", limits);
      field("until", until);
      field("extra", extra);
    }
  };
  struct Status {
    int replicas = 0;
    void fields(Fields& field) { field("replicas", replicas); }
  };
};

class KindTest : public testing::Test {
 protected:
  resource::Reply<Json> create(const char* spec) {
    return client.create(
        type_of<Gadget>(),
        {{"metadata", {{"name", "g"}, {"namespace", "default"}}}, {"spec", Json::parse(spec)}});
  }

  std::unique_ptr<ScratchStore> scratch =
      must(ScratchStore::open({.builtin_definitions = {definition_of<Gadget>()}}));
  resource::Client& client = scratch->client();
  TypedClient<Gadget> gadgets{client};
};

TEST_F(KindTest, initial_values_are_the_servers_defaults) {
  EXPECT_EQ(granted(create(R"({"image":"a"})"))["spec"], Json::parse(R"({"image":"a",
      "zone":"north","replicas":1,"enabled":true,"tier":"Silver","grace":30,
      "limits":{"files":1024}})"));
}

TEST_F(KindTest, zeros_that_differ_from_their_defaults_survive_a_round_trip) {
  const Gadget::Spec spec{.image = "a",
                          .zone = "",
                          .replicas = 0,
                          .enabled = false,
                          .big = 9007199254740993,
                          .tier = Tier::gold,
                          .grace = {},
                          .code = 0,
                          .ports = {{"web", 80}},
                          .keys = {{"k", {std::string("\0\xff", 2)}}},
                          .limits = {0},
                          .until = Time(std::chrono::microseconds(1'800'000'000'000'001)),
                          .extra = {{"any", {1, 2}}}};
  must(gadgets.create(Resource<Gadget>("g", spec)));

  EXPECT_EQ(encode_fields(must(gadgets.get("g"))->spec), Json::parse(R"({"image":"a","zone":"",
      "replicas":0,"enabled":false,"big":9007199254740993,"tier":"Gold","grace":0,"code":0,
      "ports":[{"name":"web","number":80}],"keys":{"k":"AP8="},"limits":{"files":0},
      "until":"2027-01-15T08:00:00.000001Z","extra":{"any":[1,2]}})"));
}

TEST_F(KindTest, the_server_refuses_what_the_struct_could_not_hold) {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {R"({})", "spec.image"},
      {R"({"image":"a","replicas":10})", "spec.replicas"},
      {R"({"image":"a","tier":"Tin"})", "spec.tier"},
      {R"({"image":"a","code":4294967296})", "spec.code"},
      {R"({"image":"a","grace":9223372036854775807})", "spec.grace"},
      {R"({"image":"a","until":"soon"})", "spec.until"},
      {R"({"image":"a","ports":[{"name":"a","number":65536}]})", "spec.ports[0].number"},
      {R"({"image":"a","ports":[{"name":"a"},{"name":"a"}]})", "spec.ports[1]"}};
  for (const auto& [spec, field] : cases) {
    const auto reply = create(spec);
    ASSERT_FALSE(reply) << spec;
    EXPECT_THAT(reply.error().message, HasSubstr(field));
  }
}

TEST_F(KindTest, an_immutable_member_cannot_be_changed) {
  granted(create(R"({"image":"a"})"));
  const auto changed = gadgets.update("g", [](auto& gadget) { gadget.spec.image = "b"; });
  ASSERT_FALSE(changed);
  EXPECT_THAT(changed.error().message, HasSubstr("cannot be changed"));
}

TEST_F(KindTest, an_update_leaves_alone_what_the_struct_does_not_know) {
  granted(
      client.create(resource::types::config_maps(),
                    {{"metadata", {{"name", "c"}, {"namespace", "default"}, {"generateName", "x"}}},
                     {"data", {{"old", "1"}}},
                     {"immutable", false}}));
  must(TypedClient<ConfigMap>(client).update("c",
                                             [](auto& map) { map.spec.data = {{"new", "2"}}; }));

  const Json stored = granted(client.get({resource::types::config_maps(), "default", "c"}));
  EXPECT_EQ(stored["data"], Json({{"new", "2"}}));
  EXPECT_EQ(resource::member(stored, "metadata", "generateName"), "x");
}

TEST(Fields, an_error_names_the_member) {
  const auto decoded = decode_fields<Gadget::Spec>(Json::parse(R"({"ports":[{"number":"x"}]})"));
  ASSERT_FALSE(decoded);
  EXPECT_EQ(decoded.error().message, "ports: number: must be an integer in 0..65535");
}

}  // namespace
}  // namespace keelson::controllers
