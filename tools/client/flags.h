// tools/client/flags.h: the flags that all clients of a running server share.
#pragma once

#include "api/client/connection.h"

namespace CLI {
class App;
}

namespace keelson::cli {

// --data-dir, --kubeconfig and --context. `target` must outlive the parse.
void add_target_flags(CLI::App& command, client::Target& target);
// -n, --namespace.
void add_namespace_flag(CLI::App& command, client::Target& target);

}  // namespace keelson::cli
