// tools/cli/completion.h: completes commands and flags in bash, zsh and fish.
//
// The shells' scripts ask the binary, so they never fall behind it.
#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "tools/cli/commands.h"

namespace keelson::cli {

// The scripts run `keelson __complete WORDS...`, of which the last is the one being typed.
inline constexpr std::string_view complete_word = "__complete";

void add_completion_command(CLI::App& app);
// One on each line. None means that the shell should offer file names.
void print_completions(const CLI::App& app, const std::vector<std::string>& words);

}  // namespace keelson::cli
