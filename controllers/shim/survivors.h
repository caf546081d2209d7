// controllers/shim/survivors.h: what still runs for a directory that no shim is in charge of.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "controllers/shim/protocol.h"

namespace keelson::shim {

// `mark` is the directory's own, and `last` the record found in it. Every process returned is
// verified: it carries `mark`, or it is the recorded program (same boot, pid and start time), or
// it descends from that program. A record copied from a directory whose shim is alive does not
// make that shim's processes ours, and its mark is never used: later runs there carry it too.
[[nodiscard]] std::vector<Identity> find_survivors(std::int64_t mark,
                                                   const std::optional<State>& last);

}  // namespace keelson::shim
