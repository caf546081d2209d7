#include "controllers/plane/wiring.h"

namespace keelson::plane {

Result<> wire_sets(Wiring& /*wiring*/) { return {}; }

}  // namespace keelson::plane
