// api/resource/label_memory.h: the labels of objects that lists have read, so that the next list by
// label reads only the objects that it wants.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "api/resource/filter.h"

namespace keelson::resource {

// Callable from any thread. Only for a store that never gives out a revision twice. It holds a few
// megabytes, and starts afresh when they are full.
class LabelMemory {
 public:
  void note(std::span<const Entry> entries);
  // The places of those that `filter` may select. The entries need no values.
  [[nodiscard]] std::vector<std::size_t> candidates(std::span<const Entry> entries,
                                                    const Filter& filter) const;

 private:
  // A revision, and a hash that tells apart the few keys that it wrote.
  using Version = std::pair<std::int64_t, std::size_t>;
  [[nodiscard]] static Version version_of(const Entry& entry);

  mutable std::mutex mutex_;
  absl::flat_hash_map<Version, std::string> labels_;
  std::size_t bytes_ = 0;
};

}  // namespace keelson::resource
