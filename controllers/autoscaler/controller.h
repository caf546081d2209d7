// controllers/autoscaler/controller.h: sets replica counts from CPU use. docs/autoscaling.md is the
// manual.
//
// It is for the leader. Samples and earlier decisions are held in memory, so after a restart it
// measures for a period before it grows, and for a whole window before it shrinks.
#pragma once
#include <memory>

#include "controllers/reach/reach.h"

namespace keelson::controllers {
class Reconciler;
}

namespace keelson::autoscaler {

[[nodiscard]] std::shared_ptr<controllers::Reconciler> make_controller(
    std::shared_ptr<reach::Reach> reach);

}  // namespace keelson::autoscaler
