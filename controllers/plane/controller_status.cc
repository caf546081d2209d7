#include "controllers/plane/controller_status.h"

#include <nlohmann/json.hpp>

namespace keelson {

void describe_controllers(const std::vector<controllers::ControllerStats>& all,
                          nlohmann::json& status) {
  status["controllers"] = status["strays"] = nlohmann::json::array();
  for (const controllers::ControllerStats& stats : all) {
    status["controllers"].push_back(stats.name);
    for (const std::string& stray : stats.strays) status["strays"].push_back(stray);
    if (stats.failing == 0) continue;
    status["problems"].push_back(
        fmt::format("controller {} is failing for {} of its objects. The last failure: {}",
                    stats.name, stats.failing, stats.last_failure));
  }
}

}  // namespace keelson
