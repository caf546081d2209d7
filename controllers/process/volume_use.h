// controllers/process/volume_use.h: when a Process no longer holds up the deletion of a Volume.
#pragma once
#include <string_view>

#include "controllers/process/kind.h"

namespace keelson::process {

// Whether its latest run is of a spec that does not name the Volume.
[[nodiscard]] inline bool has_left_volume(const ProcessObject& process, std::string_view volume) {
  return process.spec.volume != volume && process.status.spec_hash == spec_hash(process.spec);
}

}  // namespace keelson::process
