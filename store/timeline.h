// store/timeline.h: which revisions belong to this store's history, and where a new run starts.
//
// These are the rules under "Revisions and runs" in docs/store.md, with no I/O.
#pragma once
#include "store/types.h"

namespace keelson::store {

struct RunStart {
  Revision first;
  Revision previous_last;  // Where the run before it ended.
  Time time;
};

// The retained runs and the floor. The last run ends at the head, which callers pass in.
class Timeline {
 public:
  void add(RunStart run);
  // Raises the floor to a revision in a run. Returns the runs that then lie wholly below it.
  std::vector<RunStart> raise_floor(Revision floor);

  [[nodiscard]] Revision floor() const { return floor_; }
  [[nodiscard]] const std::vector<RunStart>& starts() const { return starts_; }
  [[nodiscard]] Revision term() const {
    return starts_.empty() ? Revision{} : starts_.back().first;
  }
  [[nodiscard]] std::vector<Run> runs(Revision head) const;

  // `revision` if it is in a run, or else the first of the next run.
  [[nodiscard]] Revision at_or_after(Revision revision) const;
  // The first revision from `revision` on that has events, if the head has got that far.
  [[nodiscard]] Revision next_with_events(Revision revision) const;
  // How many revisions can be read, and the one that leaves `count` of them above it.
  [[nodiscard]] int64_t retained(Revision head) const;
  [[nodiscard]] Revision back_from(Revision head, int64_t count) const;

  [[nodiscard]] Result<> check_read(Revision revision, Revision head) const;
  // A cursor may also point just past the end of a run.
  [[nodiscard]] Result<> check_cursor(Revision cursor, Revision head) const;

 private:
  [[nodiscard]] std::vector<RunStart>::const_iterator first_after(Revision revision) const;

  std::vector<RunStart> starts_;
  Revision floor_;
};

// Doubles hold every integer below this, and some clients keep revisions in doubles.
constexpr Revision revision_limit{int64_t{1} << 53};

// The wall clock as a revision: 4 µs ticks since 2026. Zero if it is before that, or absurd.
[[nodiscard]] Revision clock_revision(Time now);
// A random 2^28 to 2^29 above `revision`.
[[nodiscard]] Revision leap_above(Revision revision, uint64_t random);
// Where a run starts, given the highest revision known to have been given out.
[[nodiscard]] Revision start_above(Revision known, Time now, uint64_t random);
// False for a revision so high that the limit would be near.
[[nodiscard]] bool can_start_above(Revision known);
// Whether a cursor beyond the head could be a real one, rather than a client's mistake.
[[nodiscard]] bool is_credible(Revision cursor, Revision head);

}  // namespace keelson::store
