#include "controllers/scheduler/waiting.h"

namespace keelson::scheduler {

std::optional<Waiting::Key> Waiting::move(const Key& key, const std::string& line) {
  std::optional<Key> next;
  if (const auto place = places_.find(key); place != places_.end()) {
    if (place->second == line) return std::nullopt;
    const auto left = lines_.find(place->second);
    left->second.erase(key);
    if (left->second.empty()) {
      lines_.erase(left);
    } else {
      next = *left->second.begin();
    }
    places_.erase(place);
  }
  if (!line.empty()) {
    lines_[line].insert(key);
    places_[key] = line;
  }
  return next;
}

std::vector<Waiting::Key> Waiting::firsts() const {
  std::vector<Key> keys;
  keys.reserve(lines_.size());
  for (const auto& [name, line] : lines_) keys.push_back(*line.begin());
  return keys;
}

}  // namespace keelson::scheduler
