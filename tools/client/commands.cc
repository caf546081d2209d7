#include "tools/cli/commands.h"

namespace keelson::cli {

void add_client_commands(CLI::App& /*app*/) {}

}  // namespace keelson::cli
