// controllers/scheduler/anchor_ref.h: names the anchor, which opening.h explains.
#pragma once
#include "api/resource/object.h"

namespace keelson::scheduler {

[[nodiscard]] inline resource::Ref anchor_ref() {
  return {resource::types::leases(), "default", "keelson-nodes"};
}

}  // namespace keelson::scheduler
