// controllers/autoscaler/target.h: finds what an Autoscaler scales, and that object's Processes.
#pragma once
#include <variant>
#include <vector>

#include "controllers/autoscaler/kind.h"
#include "controllers/process/kind.h"
#include "controllers/runtime/controller.h"

namespace keelson::autoscaler {

struct Target {
  resource::Ref ref;
  std::string title;  // "ProcessSet default/web"
  std::string uid;
  Revision version;
  int replicas = 0;
  std::string selector;  // If its kind gives one.
};

// Declares what the functions below read. Only a change to an Autoscaler wakes anything.
void declare_targets(controllers::Setup& setup);

// The target, or why it cannot be scaled.
[[nodiscard]] Result<std::variant<Target, controllers::Note>> find_target(
    const AutoscalerObject& autoscaler, controllers::Context& context);

// By the Autoscaler's selector; else by the target's; else those that the target owns, itself or
// through ProcessSets. Those that are joining, draining or being deleted are left out.
[[nodiscard]] Result<std::vector<process::ProcessObject>> find_members(
    const AutoscalerObject& autoscaler, const Target& target, controllers::Context& context);

}  // namespace keelson::autoscaler
