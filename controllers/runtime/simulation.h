// controllers/runtime/simulation.h: plays controllers forward on an overlay, to make a Preview.
//
// It routes changes and makes plans with the code that real passes use. Only the store is imitated,
// and actions are left out.
#pragma once
#include <span>

#include "controllers/runtime/binding.h"

namespace keelson::controllers {

[[nodiscard]] Result<Preview> simulate(const Proposal& proposal, Services& services,
                                       std::span<const std::unique_ptr<Binding>> bindings);

}  // namespace keelson::controllers
