// controllers/service/open_connections.h: asks the kernel whether a port's work is done.
#pragma once
#include <set>

#include "store/result.h"

namespace keelson::service {

// Whether any TCP connection to one of these ports of this machine has yet to be answered and
// closed by its server. That includes those that wait to be accepted.
[[nodiscard]] Result<bool> has_open_connections(const std::set<int>& ports);

}  // namespace keelson::service
