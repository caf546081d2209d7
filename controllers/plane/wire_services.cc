#include "controllers/plane/wiring.h"

namespace keelson::plane {

Result<> wire_services(Wiring& /*wiring*/) { return {}; }

}  // namespace keelson::plane
