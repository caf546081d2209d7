// tools/service/flags.h: the flags for Services that `keelson serve` and `keelson agent` share.
#pragma once
#include "controllers/service/options.h"

namespace CLI {
class App;
}

namespace keelson::cli {

// `options` must outlive the command.
void add_service_flags(CLI::App& command, service::ServiceOptions& options);

}  // namespace keelson::cli
