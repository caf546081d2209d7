#include "controllers/autoscaler/controller.h"
#include "controllers/plane/wiring.h"
#include "controllers/process/processes.h"
#include "controllers/service/services.h"

namespace keelson::plane {

Result<> wire_services(Wiring& wiring) {
  KEELSON_LET(services, service::open_services(wiring.options.services, wiring.options.data_dir,
                                               *wiring.find<process::Processes>()));
  wiring.on_leader(std::move(services.controller));
  wiring.on_every_machine(std::move(services.gateway));
  wiring.on_leader(autoscaler::make_controller(wiring.find<reach::Reach>()));
  return {};
}

}  // namespace keelson::plane
