// watch/match.h: the events of one commit, or of one part of history, that one kind of watcher
// wants.
#pragma once
#include "store/store.h"
#include "watch/watcher.h"

namespace keelson::watch {

// What makes watchers alike: their spec, but for where they start.
struct Interest : KeyRange {
  bool want_previous = false;
  bool no_puts = false;
  bool no_erases = false;

  [[nodiscard]] bool wants(const Event& event) const {
    return !(event.type == Event::Type::put ? no_puts : no_erases);
  }
  bool operator==(const Interest&) const = default;
};

[[nodiscard]] size_t size_in_memory(const Event& event);

// Filled by one thread, and then callable from any.
class Match : public EventBatch {
 public:
  explicit Match(std::shared_ptr<const void> events_owner) { owner = std::move(events_owner); }

  void add(const Event& event) {
    events.push_back(&event);
    bytes_ += size_in_memory(event);
  }
  [[nodiscard]] size_t bytes() const { return bytes_; }
  [[nodiscard]] Revision first() const { return events.front()->entry.mod_revision; }

  // The events from revision `from` to `to`, or null if there are none.
  [[nodiscard]] std::shared_ptr<Match> part(Revision from, Revision to) const;
  // The first call reads them, so that a reader pays for them and the writer does not. False if
  // they are too many or too large to hold in a buffer; they must then be read as history is.
  [[nodiscard]] Result<bool> load_previous(const Store& store);

 private:
  size_t bytes_ = 0;
  mutable std::mutex loading_;
  bool too_heavy_ = false;
};

}  // namespace keelson::watch
