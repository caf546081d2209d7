// store/packed_keys.h: a few sorted keys in one block of memory, with their common prefix kept
// once.
#pragma once
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace keelson::store {

class PackedKeys {
 public:
  [[nodiscard]] size_t size() const { return ends_.size(); }
  [[nodiscard]] size_t bytes() const { return bytes_.size(); }

  // The place of the first key that is not below `key`, and whether that one is equal.
  struct Place {
    size_t index = 0;
    bool found = false;
  };
  [[nodiscard]] Place find(std::string_view key) const;
  void copy(size_t index, std::string& out) const { out.assign(prefix()).append(suffix(index)); }

  // `index` must keep the keys in order.
  void insert(size_t index, std::string_view key);
  void erase(size_t index);
  // Keys `first` to `last`, the latter excluded, in no more memory than they need.
  [[nodiscard]] PackedKeys slice(size_t first, size_t last) const;

 private:
  [[nodiscard]] std::string_view prefix() const { return {bytes_.data(), prefix_size_}; }
  [[nodiscard]] uint32_t start(size_t index) const {
    return index == 0 ? prefix_size_ : ends_[index - 1];
  }
  [[nodiscard]] std::string_view suffix(size_t index) const {
    return {bytes_.data() + start(index), ends_[index] - start(index)};
  }
  [[nodiscard]] PackedKeys repacked(size_t first, size_t last, size_t prefix_size) const;

  std::vector<char> bytes_;  // The prefix, then each suffix.
  std::vector<uint32_t> ends_;
  uint32_t prefix_size_ = 0;
};

[[nodiscard]] size_t common_prefix_size(std::string_view one, std::string_view other);

// Makes room for `more` elements, with less slack than doubling would leave.
template <typename T>
void grow_gently(std::vector<T>& items, size_t more = 1) {
  const size_t needed = items.size() + more;
  if (needed > items.capacity()) items.reserve(needed + needed / 4 + 2);
}

}  // namespace keelson::store
