// watch/memory_budget.h: shares a small machine's memory among the store's and watches' buffers.
#pragma once
#include "store/store.h"
#include "watch/hub.h"

namespace keelson {

// The program and its libraries take about two thirds of this.
inline constexpr uint64_t least_memory_budget = uint64_t{48} << 20;

// Only ever lowers a bound, and zero changes none. It is no hard limit: the key index grows with
// the keys, and a request needs room for itself. docs/limits.md has the sums.
[[nodiscard]] Result<> fit_memory_budget(uint64_t bytes, StoreOptions& store, WatchHubOptions& hub);

}  // namespace keelson
