// controllers/plane/controller_metrics.h: the controllers' part of /metrics.
#pragma once
#include <string>
#include <vector>

#include "controllers/runtime/runtime.h"

namespace keelson {

// In Prometheus's text format.
[[nodiscard]] std::string controller_metrics(const std::vector<controllers::ControllerStats>& all);

}  // namespace keelson
