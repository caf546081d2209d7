// tools/drill/rehearse/server_node.h: finds out which Node a backup's own server was.
#pragma once
#include "store/backup/image.h"

namespace keelson::drill {

// Empty if it has none. Planners take this name, or on any other host they would find every Process
// placed on a machine that is not theirs.
[[nodiscard]] Result<std::string> server_node_of(const Image& image);

}  // namespace keelson::drill
