// tools/drill/check/chronicle.h (internal): the recent past as a correct store would have it, given
// the order in which it says that the writes committed.
#pragma once
#include <deque>

#include "tools/drill/check/findings.h"
#include "tools/drill/check/stretch.h"

namespace keelson::drill {

// What a read returned, or what a cache held.
struct Glimpse {
  std::string who;
  Elapsed at{};
  KeyRange keys = KeyRange::all();
  Revision revision;
  KeyState state;
};

// All that a watcher was told of the revisions in (after, through].
struct Delivery {
  std::string who;
  Elapsed at{};
  Revision after;
  Revision through;
  std::vector<Event> events;
};

// Keeps the last `min_kept_commits`, or `min_kept_time` if that is more. For one thread at a time.
class Chronicle {
 public:
  static constexpr size_t min_kept_commits = 10'000;
  static constexpr Elapsed min_kept_time = std::chrono::seconds(10);

  Chronicle(KeyState state, Revision revision) : state_(std::move(state)), first_(revision) {}

  [[nodiscard]] const KeyState& state() const { return state_; }
  [[nodiscard]] Revision first() const { return first_; }  // The oldest state that it knows.

  // In revision order. A violation if the store answered otherwise than it should have.
  [[nodiscard]] std::optional<Violation> append(LoadWrite write);
  // These need every write up to their revision. The glimpse must not be older than `first`; the
  // part of a delivery that is older is passed over.
  [[nodiscard]] std::optional<Violation> judge(const Glimpse& glimpse) const;
  [[nodiscard]] std::optional<Violation> judge(const Delivery& delivery) const;

  // The states of the last `length` of time in which writes were being acknowledged. It keeps
  // nothing if all that is known is that recent.
  [[nodiscard]] Stretch tail(Elapsed length) const;

 private:
  struct Committed {
    LoadWrite write;
    std::vector<KeyChange> changes;
  };
  using Position = std::deque<Committed>::const_iterator;

  [[nodiscard]] Position after(Revision revision) const;
  [[nodiscard]] KeyState state_before(const Position& position) const;
  // Says what the key held at `revision`, and why.
  [[nodiscard]] std::string explain(const std::string& key, Revision revision) const;

  KeyState state_;
  Revision first_;
  std::deque<Committed> commits_;
};

}  // namespace keelson::drill
