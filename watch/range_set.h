// watch/range_set.h: a set of key ranges that finds those which contain a key.
#pragma once
#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <memory>
#include <random>

#include "store/types.h"

namespace keelson::watch {

// A lookup costs about as much as the ranges that match. Each range is known by its address, and
// must stay unchanged until it is removed. The caller guards the set.
class RangeSet {
 public:
  RangeSet();
  ~RangeSet();

  void add(KeyRange& range);
  void remove(const KeyRange& range);
  void find(std::string_view key, absl::FunctionRef<void(KeyRange&)> visit) const;

  struct Node;

 private:
  absl::flat_hash_map<std::string, std::vector<KeyRange*>> singles_;
  std::unique_ptr<Node> root_;
  std::minstd_rand priorities_;
};

}  // namespace keelson::watch
