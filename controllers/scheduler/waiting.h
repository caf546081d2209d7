// controllers/scheduler/waiting.h: Processes that wait for the same thing, in lines. Pure.
//
// When that thing may have come, only the first of each line is woken, and it wakes the next if it
// gets on. So ten thousand Processes that fit nowhere cost nothing when one other ends.
#pragma once
#include <absl/container/flat_hash_map.h>

#include <set>
#include <string>
#include <vector>

#include "controllers/runtime/object.h"

namespace keelson::scheduler {

class Waiting {
 public:
  using Key = controllers::Key;

  // An empty `line` is none. Returns who is now first in the line that it has left, if anyone.
  [[nodiscard]] std::optional<Key> move(const Key& key, const std::string& line);
  [[nodiscard]] std::vector<Key> firsts() const;

 private:
  absl::flat_hash_map<std::string, std::set<Key>> lines_;
  absl::flat_hash_map<Key, std::string> places_;
};

}  // namespace keelson::scheduler
