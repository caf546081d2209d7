// controllers/edge/containers.h: removes a delivered namespace or definition, but never what it
// holds.
#pragma once
#include <optional>
#include <string>

#include "api/resource/client.h"

namespace keelson::edge {

// Deleting either in the ordinary way would delete its contents, even an object that is created a
// moment after they were counted. So this removes the container alone, and only if it is empty.
// Returns the title of an object that it still holds, or nothing if it is gone.
[[nodiscard]] Result<std::optional<std::string>> remove_if_empty(resource::Client& client,
                                                                 const resource::Type& type,
                                                                 const resource::Json& container);

}  // namespace keelson::edge
