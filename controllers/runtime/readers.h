// controllers/runtime/readers.h: which objects' last passes read what, so that a change wakes them.
#pragma once
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <mutex>
#include <string>
#include <vector>

#include "controllers/runtime/setup.h"
#include "controllers/runtime/work_queue.h"

namespace keelson::controllers {

// Something that can be read: one object, a namespace's objects, or one value of an index.
struct Topic {
  const Input* input = nullptr;
  std::string index;  // Empty: `key`, in which an empty part stands for all.
  Key key;            // With an index, the name is the value.

  bool operator==(const Topic&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Topic& topic) {
    return Hash::combine(std::move(hash), topic.input, topic.index, topic.key);
  }
};

// Callable from any thread. A pass adds itself before it reads, and a change is announced after the
// cache shows it, so none is missed.
class Readers {
 public:
  void add(const Item& reader, Topic topic);
  void remove(const Item& reader);
  // Appends the readers of whatever `object` is part of.
  void collect(const Input& input, const Object& object, std::vector<Item>& readers) const;

 private:
  mutable std::mutex mutex_;
  absl::flat_hash_map<Topic, absl::flat_hash_set<Item>> by_topic_;
  absl::flat_hash_map<Item, std::vector<Topic>> by_reader_;
};

}  // namespace keelson::controllers
