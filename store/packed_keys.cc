#include "store/packed_keys.h"

#include <algorithm>

namespace keelson::store {

size_t common_prefix_size(std::string_view one, std::string_view other) {
  return static_cast<size_t>(std::ranges::mismatch(one, other).in1 - one.begin());
}

PackedKeys::Place PackedKeys::find(std::string_view key) const {
  if (const int order = key.substr(0, prefix_size_).compare(prefix()); order != 0) {
    return {order < 0 ? 0 : size()};
  }
  key.remove_prefix(prefix_size_);
  size_t low = 0;
  size_t high = size();
  while (low < high) {
    const size_t middle = (low + high) / 2;
    const int order = suffix(middle).compare(key);
    if (order == 0) return {middle, true};
    if (order < 0) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return {low};
}

void PackedKeys::insert(size_t index, std::string_view key) {
  if (size() == 0) {
    bytes_.assign(key.begin(), key.end());
    prefix_size_ = static_cast<uint32_t>(key.size());
  } else if (!key.starts_with(prefix())) {
    *this = repacked(0, size(), common_prefix_size(key, prefix()));
  }
  key.remove_prefix(prefix_size_);
  const uint32_t at = start(index);
  grow_gently(bytes_, key.size());
  grow_gently(ends_);
  bytes_.insert(bytes_.begin() + at, key.begin(), key.end());
  const auto inserted = ends_.insert(ends_.begin() + static_cast<ptrdiff_t>(index), at);
  std::for_each(inserted, ends_.end(), [&](uint32_t& end) { end += key.size(); });
}

void PackedKeys::erase(size_t index) {
  const uint32_t length = ends_[index] - start(index);
  bytes_.erase(bytes_.begin() + start(index), bytes_.begin() + ends_[index]);
  const auto next = ends_.erase(ends_.begin() + static_cast<ptrdiff_t>(index));
  std::for_each(next, ends_.end(), [&](uint32_t& end) { end -= length; });
}

PackedKeys PackedKeys::slice(size_t first, size_t last) const {
  if (first == last) return {};
  return repacked(first, last, prefix_size_ + common_prefix_size(suffix(first), suffix(last - 1)));
}

PackedKeys PackedKeys::repacked(size_t first, size_t last, size_t prefix_size) const {
  const size_t count = last - first;
  PackedKeys packed;
  packed.prefix_size_ = static_cast<uint32_t>(prefix_size);
  packed.ends_.reserve(count);
  const size_t whole_keys = ends_[last - 1] - start(first) + count * prefix_size_;
  packed.bytes_.reserve(whole_keys - (count - 1) * prefix_size);
  std::string key;
  for (size_t index = first; index < last; ++index) {
    copy(index, key);
    const auto kept = std::string_view(key).substr(index == first ? 0 : prefix_size);
    packed.bytes_.insert(packed.bytes_.end(), kept.begin(), kept.end());
    packed.ends_.push_back(static_cast<uint32_t>(packed.bytes_.size()));
  }
  return packed;
}

}  // namespace keelson::store
