#include "tools/cli/commands.h"

namespace keelson::cli {

void add_process_commands(CLI::App& /*app*/) {}

}  // namespace keelson::cli
