#include "controllers/plane/wiring.h"

#include "controllers/deletion/deletion.h"

namespace keelson::plane {

void Wiring::on_leader(std::shared_ptr<controllers::Reconciler> controller) {
  controllers.push_back(std::move(controller));
}

void Wiring::on_every_machine(std::shared_ptr<controllers::Reconciler> controller) {
  // The runtime refuses a null one, and says so.
  if (controller) machine_controllers.push_back(controller->name());
  controllers.push_back(std::move(controller));
}

Result<> wire_all(Wiring& wiring) {
  for (auto& controller : deletion::all_controllers()) wiring.on_leader(std::move(controller));
  if (wiring.options.processes) {
    for (const auto wire : {wire_nodes, wire_agents, wire_sets, wire_services}) {
      KEELSON_TRY(wire(wiring));
    }
  }
  KEELSON_TRY(wire_edge(wiring));
  for (const auto& controller : wiring.options.controllers) wiring.on_leader(controller);
  for (const auto& controller : wiring.options.machine_controllers) {
    wiring.on_every_machine(controller);
  }
  return {};
}

}  // namespace keelson::plane
