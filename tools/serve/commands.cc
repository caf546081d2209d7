#include "tools/cli/commands.h"

namespace keelson::cli {

void add_serve_commands(CLI::App& /*app*/) {}

}  // namespace keelson::cli
