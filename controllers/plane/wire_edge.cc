#include "controllers/plane/wiring.h"

namespace keelson::plane {

Result<> wire_edge(Wiring& /*wiring*/) { return {}; }

}  // namespace keelson::plane
