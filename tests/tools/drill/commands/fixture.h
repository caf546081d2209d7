// tests/tools/drill/commands/fixture.h: runs `keelson drill` with a temporary directory of its own.
#pragma once
#include <gmock/gmock.h>

#include "tests/support/check.h"
#include "tests/support/child.h"

namespace keelson::test {

class DrillCommand : public testing::Test {
 protected:
  DrillCommand() { std::filesystem::create_directory(labs()); }
  // Whatever a test does, nothing may be left.
  void TearDown() override { EXPECT_TRUE(std::filesystem::is_empty(labs())); }

  [[nodiscard]] std::filesystem::path labs() const { return scratch / "labs"; }

  [[nodiscard]] Command command(const std::vector<std::string>& words) const {
    Command all{{keelson_binary(), "drill"}, {{"TMPDIR", labs()}}, {}, scratch.path()};
    all.words.insert(all.words.end(), words.begin(), words.end());
    return all;
  }
  // The file is d.yaml.
  [[nodiscard]] Command command_for(std::string_view yaml,
                                    std::vector<std::string> flags = {}) const {
    write_file(scratch / "d.yaml", yaml);
    flags.insert(flags.begin(), {"run", "d.yaml"});
    return command(flags);
  }
  [[nodiscard]] Finished drill(std::string_view yaml, std::vector<std::string> flags = {}) const {
    return run(command_for(yaml, std::move(flags)));
  }

  ScratchDir scratch;
};

MATCHER(Passes, "passes") {
  *result_listener << "\n" << arg.out << arg.err;
  return arg.code == 0;
}

MATCHER_P(FailsWith, text, "") {
  *result_listener << "exit code " << arg.code << "\n" << arg.out << arg.err;
  return arg.code == 1 && (arg.out + arg.err).find(text) != std::string::npos;
}

}  // namespace keelson::test
