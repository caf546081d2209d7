#include "api/resource/label_memory.h"

#include "api/resource/codec.h"

namespace keelson::resource {
namespace {

constexpr std::size_t max_label_memory_bytes = std::size_t{4} << 20;
constexpr std::size_t bytes_for_each_version = 80;

}  // namespace

LabelMemory::Version LabelMemory::version_of(const Entry& entry) {
  return {entry.mod_revision.value, absl::HashOf(entry.key)};
}

void LabelMemory::note(std::span<const Entry> entries) {
  const std::lock_guard lock(mutex_);
  for (const Entry& entry : entries) {
    const std::string_view labels = stored_labels(entry.value);
    if (bytes_ > max_label_memory_bytes) {
      labels_.clear();
      bytes_ = 0;
    }
    if (labels_.try_emplace(version_of(entry), labels).second) {
      bytes_ += bytes_for_each_version + labels.size();
    }
  }
}

std::vector<std::size_t> LabelMemory::candidates(std::span<const Entry> entries,
                                                 const Filter& filter) const {
  std::vector<std::size_t> places;
  const std::lock_guard lock(mutex_);
  for (std::size_t place = 0; place < entries.size(); ++place) {
    const auto known = labels_.find(version_of(entries[place]));
    if (known == labels_.end() || filter.matches_labels(known->second)) places.push_back(place);
  }
  return places;
}

}  // namespace keelson::resource
