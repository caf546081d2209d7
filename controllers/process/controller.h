// controllers/process/controller.h: keeps a machine's programs as its Processes describe them.
#pragma once
#include <memory>

#include "controllers/process/machine.h"
#include "controllers/runtime/controller.h"

namespace keelson::process {

[[nodiscard]] std::shared_ptr<controllers::Reconciler> make_controller(
    std::shared_ptr<Machine> machine);

}  // namespace keelson::process
