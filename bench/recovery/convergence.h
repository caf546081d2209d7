// bench/recovery/convergence.h: times how long `keelson serve` takes to put everything right after
// going back: 1,000 watchers, each with a connection of its own, and 100 processes of which half
// must change.
#pragma once
#include <cstdint>

#include "bench/support/table.h"

namespace keelson::bench {

// `keys` are others that the store holds meanwhile.
void time_convergence(const Table& table, std::int64_t keys, int rounds);

}  // namespace keelson::bench
