// controllers/set/controller.h: the ProcessSet controller. docs/sets.md is the manual.
#pragma once
#include <memory>

#include "controllers/set/drainer.h"

namespace keelson::controllers {
class Reconciler;
}
namespace keelson::leader {
class Leadership;
}
namespace keelson::reach {
class Reach;
}

namespace keelson::set {

struct SetOptions {
  std::shared_ptr<reach::Reach> reach;  // Runs the hooks' commands.
  Drainers drainers;
  // False runs each hook inside the pass that asks for it, as the test kit needs.
  bool hooks_in_background = true;
  // Must outlive the controller. Null: there is no other instance.
  const leader::Leadership* leadership = nullptr;
};

// It defines the ProcessSet kind, and needs the controllers of Process and Volume beside it.
[[nodiscard]] std::shared_ptr<controllers::Reconciler> make_controller(SetOptions options);

}  // namespace keelson::set
