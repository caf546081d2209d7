#include "watch/memory_budget.h"

#include <algorithm>

namespace keelson {

Result<> fit_memory_budget(uint64_t bytes, StoreOptions& store, WatchHubOptions& hub) {
  if (bytes == 0) return {};
  if (bytes < least_memory_budget) {
    return fail(Code::invalid_argument, "a memory budget must be {} MiB or more",
                least_memory_budget >> 20);
  }
  const auto lower = [bytes](size_t& bound, uint64_t share) {
    bound = std::min<uint64_t>(bound, bytes / share);
  };
  lower(store.cache_bytes, 64);
  lower(store.write_buffer_bytes, 32);  // There are two while one is being flushed.
  lower(store.max_queued_bytes, 16);
  lower(hub.buffer_bytes, 64);
  lower(hub.total_buffer_bytes, 32);
  return {};
}

}  // namespace keelson
