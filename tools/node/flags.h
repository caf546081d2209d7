// tools/node/flags.h: the flags by which a server or an agent describes its machine.
#pragma once

namespace CLI {
class App;
}
namespace keelson::node {
struct Facts;
}

namespace keelson::cli {

// --address, --label, --cpu and --memory. `facts` must outlive the parse.
void add_fact_flags(CLI::App& command, node::Facts& facts);

}  // namespace keelson::cli
