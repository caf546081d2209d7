#include "controllers/plane/wiring.h"
#include "controllers/process/processes.h"
#include "controllers/reach/reach.h"
#include "controllers/set/controller.h"
#include "controllers/volume/keeper/keeper.h"

namespace keelson::plane {

Result<> wire_sets(Wiring& wiring) {
  const auto processes = wiring.find<process::Processes>();
  for (auto& controller : volume::all_controllers(wiring.options.data_dir, *processes)) {
    wiring.on_every_machine(std::move(controller));
  }
  wiring.on_leader(set::make_controller({.reach = wiring.find<reach::Reach>(),
                                         .drainers = wiring.options.drainers,
                                         .leadership = &wiring.leadership}));
  return {};
}

}  // namespace keelson::plane
