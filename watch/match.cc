#include "watch/match.h"

namespace keelson::watch {

size_t size_in_memory(const Event& event) {
  return sizeof event + event.entry.key.size() + event.entry.value.size();
}

std::shared_ptr<Match> Match::part(Revision from, Revision to) const {
  auto part = std::make_shared<Match>(owner);
  for (const Event* event : events) {
    if (event->entry.mod_revision >= from && event->entry.mod_revision <= to) part->add(*event);
  }
  return part->events.empty() ? nullptr : part;
}

Result<> Match::load_previous(const Store& store) {
  const std::lock_guard lock(loading_);
  previous.reserve(events.size());
  while (previous.size() < events.size()) {
    KEELSON_LET(entry, store.previous(*events[previous.size()]));
    previous.push_back(std::move(entry));
  }
  return {};
}

}  // namespace keelson::watch
