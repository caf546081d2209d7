#include "controllers/process/recipe.h"

#include <gmock/gmock.h>

#include "tests/support/check.h"
#include "tests/support/scratch.h"

namespace keelson::process {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsSupersetOf;
using testing::Not;

class Recipes : public testing::Test {
 protected:
  Recipes() {
    recipe.references.put(Origin::config_map, "settings", {{{"mode", "fast"}, {"size", "3"}}});
    recipe.references.put(Origin::secret, "login", {{{"password", "hunter2"}}});
  }
  [[nodiscard]] std::string reason() const {
    const Possible<> checked = recipe.check();
    if (checked) return "";
    EXPECT_THAT(checked.error().message, Not(testing::HasSubstr("hunter2")));
    return checked.error().reason;
  }
  static Variable from_secret(std::string name, KeyRef ref) {
    return {.name = std::move(name), .value_from = ValueSource{.secret_key = std::move(ref)}};
  }

  test::ScratchDir scratch;
  Recipe recipe{.key = {"default", "web"},
                .spec = {.command = {"true"}},
                .files_directory = scratch / "files"};
};

TEST_F(Recipes, variables_come_from_ports_objects_and_earlier_variables) {
  recipe.spec.env_from = {{.prefix = "APP_", .config_map = ObjectRef{"settings"}}};
  recipe.spec.env = {{"APP_size", "4"},
                     from_secret("PASSWORD", {"login", "password"}),
                     from_secret("EXTRA", {"missing", "key", true}),
                     {"URL", "$(APP_mode):$(PASSWORD)@host:$(KEELSON_PORT_ADMIN_UI)"}};
  const auto environment = recipe.launch({{"admin-ui", 8080}}).value().main.environment;
  EXPECT_THAT(environment, IsSupersetOf({"APP_size=4", "URL=fast:hunter2@host:8080"}));
  EXPECT_THAT(environment, Not(Contains(testing::StartsWith("EXTRA"))));
}

TEST_F(Recipes, only_known_variables_are_expanded_and_only_once) {
  recipe.spec.env = {{"B", "$(A)"}, {"A", "a"}};
  recipe.spec.command = {"sh",           "$$ $(date) $(", "$(A)$(A)", "$$(A)",
                         "$(echo $(A))", "$(B)",          "$(A$"};
  EXPECT_THAT(recipe.launch({}).value().main.command,
              ElementsAre("sh", "$$ $(date) $(", "aa", "$(A)", "$(echo a)", "$(A)", "$(A$"));
}

TEST_F(Recipes, each_thing_that_is_missing_has_its_own_reason) {
  const Process::Spec good = recipe.spec;
  EXPECT_EQ(reason(), "");
  const std::vector<std::pair<std::string, std::function<void(Process::Spec&)>>> faults{
      {"ProgramNotFound", [](auto& spec) { spec.command = {"no-such-program"}; }},
      {"ProgramNotFound", [](auto& spec) { spec.command = {""}; }},
      {"ProgramNotFound", [](auto& spec) { spec.env = {{"PATH", "/nowhere"}}; }},
      {"ProgramNotFound", [](auto& spec) { spec.sidecars = {{"helper", {"./nothing"}}}; }},
      {"ProgramNotFound", [](auto& spec) { spec.liveness_probe = Probe{Probe::Exec{{"nope"}}}; }},
      {"ProgramNotExecutable", [](auto& spec) { spec.command = {"/etc/passwd"}; }},
      {"DirectoryNotFound", [](auto& spec) { spec.working_dir = "/nowhere"; }},
      {"SecretNotFound", [](auto& spec) { spec.env = {from_secret("A", {"other", "key"})}; }},
      {"KeyNotFound", [](auto& spec) { spec.env = {from_secret("A", {"login", "key"})}; }},
      {"ConfigMapNotFound", [](auto& spec) { spec.env_from = {{.config_map = ObjectRef{"x"}}}; }},
      {"InvalidSpec", [](auto& spec) { spec.command.push_back(std::string("a\0b", 3)); }},
      {"InvalidSpec", [](auto& spec) { spec.readiness_probe = Probe{.tcp = {{.port = "web"}}}; }},
  };
  for (const auto& [expected, fault] : faults) {
    recipe.spec = good;
    fault(recipe.spec);
    EXPECT_EQ(reason(), expected);
  }
}

TEST_F(Recipes, a_secret_cannot_reach_a_message_through_a_path) {
  recipe.spec.env = {from_secret("PASSWORD", {"login", "password"}), {"COPY", "$(PASSWORD)"}};
  recipe.spec.command = {"/bin/$(COPY)"};
  EXPECT_EQ(reason(), "InvalidSpec");
  recipe.spec.command = {"true", "$(COPY)"};
  EXPECT_EQ(reason(), "");
  recipe.spec.working_dir = "/$(COPY)";
  EXPECT_EQ(reason(), "InvalidSpec");
}

TEST_F(Recipes, variables_that_multiply_are_refused) {
  recipe.spec.env = {{"V0", "0123456789"}};
  for (int i = 1; i < 40; ++i) {
    recipe.spec.env.push_back({fmt::format("V{}", i), fmt::format("$(V{0})$(V{0})", i - 1)});
  }
  EXPECT_EQ(reason(), "InvalidSpec");
}

TEST_F(Recipes, files_follow_their_sources) {
  recipe.spec.files = {{.path = "etc/app", .config_map = ObjectRef{"settings"}},
                       {.path = "key", .secret_key = KeyRef{"login", "password"}}};
  EXPECT_FALSE(recipe.files()->are_on_disk());
  test::must(recipe.files()->write());
  EXPECT_TRUE(recipe.files()->are_on_disk());
  EXPECT_EQ(test::read_file(scratch / "files/key"), "hunter2");
  EXPECT_EQ(status(scratch / "files/key").permissions(), std::filesystem::perms::owner_read);

  recipe.references.put(Origin::config_map, "settings", {{{"mode", "slow"}}});
  EXPECT_FALSE(recipe.files()->are_on_disk());
  test::must(recipe.files()->write());
  EXPECT_EQ(test::read_file(scratch / "files/etc/app/mode"), "slow");
  EXPECT_FALSE(exists(scratch / "files/etc/app/size"));
}

TEST_F(Recipes, a_file_cannot_leave_its_directory_or_be_one) {
  const KeyRef key{"settings", "mode"};
  recipe.spec.files = {{.path = "a/../../b", .config_map_key = key}};
  EXPECT_EQ(reason(), "InvalidSpec");
  recipe.spec.files = {{.path = "a", .config_map_key = key},
                       {.path = "a/b", .config_map_key = key}};
  EXPECT_EQ(reason(), "InvalidSpec");
}

TEST_F(Recipes, the_program_may_be_one_of_the_files) {
  recipe.spec.command = {"$(KEELSON_FILES)/run"};
  recipe.spec.files = {{.path = "run", .config_map_key = KeyRef{"settings", "mode"}}};
  EXPECT_EQ(reason(), "ProgramNotFound");
  recipe.spec.files.front().executable = true;
  EXPECT_EQ(reason(), "");
}

TEST(Sizes, have_decimal_and_binary_units_and_never_overflow) {
  EXPECT_EQ(size_in_bytes("17"), 17);
  EXPECT_EQ(size_in_bytes("2k"), 2000);
  EXPECT_EQ(size_in_bytes("2Ki"), 2048);
  EXPECT_EQ(size_in_bytes("3Gi"), int64_t{3} << 30);
  EXPECT_GT(size_in_bytes("999999999999999Ti"), int64_t{1} << 62);
}

TEST(Accounts, an_unknown_name_or_an_impossible_number_is_an_obstacle) {
  EXPECT_TRUE(find_account("", "")->is_servers());
  EXPECT_EQ(find_account("no-such-user", "").error().reason, "UserNotFound");
  EXPECT_EQ(find_account("", "no-such-group").error().reason, "GroupNotFound");
  // Each would become root, or stay it, if it were cut down to a uid.
  for (const char* number : {"-1", "4294967295", "4294967296"}) {
    EXPECT_FALSE(find_account(number, "")) << number;
  }
}

}  // namespace
}  // namespace keelson::process
