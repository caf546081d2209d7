#include "controllers/plane/wiring.h"
#include "controllers/process/processes.h"

namespace keelson::plane {

Result<> wire_agents(Wiring& wiring) {
  wiring.on_start([processes = wiring.find<process::Processes>()](Starting& plane) -> Result<> {
    for (rest::SubresourceRoute& route : processes->routes(plane.client)) {
      plane.api.subresources.push_back(std::move(route));
    }
    return {};
  });
  return {};
}

}  // namespace keelson::plane
