#include "watch/match.h"

namespace keelson::watch {

size_t size_in_memory(const Event& event) {
  return sizeof event + event.entry.key.size() + event.entry.value.size();
}

std::shared_ptr<Match> Match::part(Revision from, Revision to) const {
  auto part = std::make_shared<Match>(owner);
  const std::lock_guard lock(loading_);
  for (size_t i = 0; i < events.size(); ++i) {
    if (events[i]->entry.mod_revision < from || events[i]->entry.mod_revision > to) continue;
    part->add(*events[i]);
    if (!previous.empty()) part->previous.push_back(previous[i]);
  }
  return part->events.empty() ? nullptr : part;
}

Result<bool> Match::load_previous(const Store& store) {
  // Buffers count only events, so what is added to them must stay in proportion.
  constexpr size_t most_growth = 16;
  constexpr size_t most_events = 4096;
  const std::lock_guard lock(loading_);
  if (!previous.empty()) return true;
  if (too_heavy_ || events.size() > most_events) return false;
  std::vector<std::optional<Entry>> loaded;
  loaded.reserve(events.size());
  size_t loaded_bytes = 0;
  for (const Event* event : events) {
    KEELSON_LET(entry, store.previous(*event));
    if (entry) loaded_bytes += entry->value.size();
    too_heavy_ = loaded_bytes > most_growth * bytes_;
    if (too_heavy_) return false;
    loaded.push_back(std::move(entry));
  }
  previous = std::move(loaded);
  return true;
}

}  // namespace keelson::watch
