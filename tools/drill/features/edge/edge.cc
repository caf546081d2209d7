// The actor `edge`: a site that follows a server of the drill, as the Location with its own name.
#include "tools/drill/steps/joiner.h"

namespace keelson::drill {
namespace {

MakeActor read_edge(Arguments& arguments) {
  return read_joiner(arguments, {.command = {"edge", "--listen", ""},
                                 .upstream = "hub",
                                 .role = "site",
                                 .reserved_flags = {"listen"}});
}

}  // namespace

void add_edge(Registry& registry) {
  registry.actors["edge"] = {{Ability::objects, Ability::backups}, read_edge};
}

}  // namespace keelson::drill
