// tools/cli/about.h: the commands that describe the binary: `version` and `manual`.
#pragma once
#include "tools/cli/commands.h"

namespace keelson::cli {

// `app` must outlive the parse.
void add_about_commands(CLI::App& app);

}  // namespace keelson::cli
