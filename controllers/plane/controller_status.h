// controllers/plane/controller_status.h: the controllers' part of the answer at `status_path`.
#pragma once
#include <nlohmann/json_fwd.hpp>
#include <vector>

#include "controllers/runtime/runtime.h"

namespace keelson {

// Sets `controllers` and `strays`, and adds to `problems`.
void describe_controllers(const std::vector<controllers::ControllerStats>& all,
                          nlohmann::json& status);

}  // namespace keelson
