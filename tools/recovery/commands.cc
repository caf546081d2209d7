#include "tools/cli/commands.h"

namespace keelson::cli {

void add_recovery_commands(CLI::App& /*app*/) {}

}  // namespace keelson::cli
