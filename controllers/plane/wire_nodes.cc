#include "controllers/plane/wiring.h"
#include "controllers/process/processes.h"

namespace keelson::plane {

Result<> wire_nodes(Wiring& wiring) {
  KEELSON_LET(processes, process::Processes::open({.data_dir = wiring.options.data_dir}));
  wiring.on_every_machine(processes->controller());
  wiring.offer<process::Processes>(std::move(processes));
  return {};
}

}  // namespace keelson::plane
