// What holds for every command.
#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include "tests/support/child.h"

namespace keelson::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using Words = std::vector<std::string>;

std::string printed_by(Words words, const Words& more = {}) {
  words.insert(words.begin(), keelson_binary());
  words.insert(words.end(), more.begin(), more.end());
  return run_ok({std::move(words)});
}

Words completions(Words words, const Words& more) {
  words.insert(words.begin(), "__complete");
  return absl::StrSplit(printed_by(std::move(words), more), '\n', absl::SkipEmpty());
}

std::vector<Words> every_command(const Words& above = {}) {
  std::vector<Words> all;
  for (const std::string& name : completions(above, {""})) {
    Words command = above;
    command.push_back(name);
    all.push_back(command);
    std::ranges::copy(every_command(command), std::back_inserter(all));
  }
  return all;
}

TEST(Help, every_command_has_an_example_and_a_place_in_the_man_page) {
  const std::string manual = printed_by({"manual"});
  const std::vector<Words> commands = every_command();
  EXPECT_THAT(commands, Contains(Words{"token", "revoke"}));
  for (const Words& command : commands) {
    const std::string name = command.size() == 1 ? command[0] : command[0] + " " + command[1];
    EXPECT_THAT(printed_by(command, {"--help"}), HasSubstr("Example")) << name;
    EXPECT_THAT(manual, HasSubstr("\n.SS keelson " + name + "\n"));
  }
}

TEST(Help, every_output_flag_takes_json_and_yaml) {
  for (const Words& command : every_command()) {
    if (completions(command, {"--output"}).empty()) continue;
    EXPECT_THAT(completions(command, {"-o", ""}), testing::IsSupersetOf({"text", "json", "yaml"}))
        << command.back();
  }
}

TEST(Help, a_mistaken_command_is_named_beside_the_right_ones) {
  for (const auto& [words, expected] : std::map<Words, std::string>{
           {{"aply", "-f", "x"}, "`keelson` has no command \"aply\". Its commands are: serve"},
           {{"--data-dir", "d", "get"}, "needs its command before any flag"},
           {{"token"},
            "`keelson token` needs a command. Its commands are: create, list, revoke"}}) {
    Command command{words};
    command.words.insert(command.words.begin(), keelson_binary());
    const Finished finished = run(command);
    EXPECT_EQ(finished.code, 64);
    EXPECT_THAT(finished.err, HasSubstr(expected));
  }
}

TEST(Help, bash_completes_commands_flags_and_values) {
  const auto in_bash = [](const Words& typed) -> Words {
    Words words = {"bash", "-c",
                   R"(source <("$0" completion bash); COMP_WORDS=("$0" "$@") COMP_CWORD=$#
                      _keelson; printf '%s\n' "${COMPREPLY[@]}")",
                   keelson_binary()};
    words.insert(words.end(), typed.begin(), typed.end());
    return absl::StrSplit(run_ok({std::move(words)}), '\n', absl::SkipEmpty());
  };
  EXPECT_THAT(in_bash({"rew"}), ElementsAre("rewind"));
  EXPECT_THAT(in_bash({"token", "create", "--ro"}), ElementsAre("--role"));
  EXPECT_THAT(in_bash({"delete", "--cascade", "f"}), ElementsAre("foreground"));
  EXPECT_THAT(in_bash({"apply", "-f", ""}), ElementsAre());
  EXPECT_THAT(in_bash({"exec", "web", "--", "--"}), ElementsAre());
}

}  // namespace
}  // namespace keelson::test
