// tools/serve/serve.h: the flags of `keelson serve`, for commands that run a server of their own.
#pragma once
#include <functional>

namespace CLI {
class App;
}

namespace keelson {
struct PlaneOptions;
}

namespace keelson::cli {

// Makes `command` run a server. `adjust`, if set, is called just before the control plane opens.
void make_serve_command(CLI::App& command, std::function<void(PlaneOptions&)> adjust = {});

}  // namespace keelson::cli
