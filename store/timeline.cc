#include "store/timeline.h"

#include <algorithm>

namespace keelson::store {

void Timeline::add(RunStart run) {
  invariant(run.first > run.previous_last && run.first > term() && run.first < revision_limit,
            "each run starts above the one before");
  starts_.push_back(run);
}

std::vector<RunStart> Timeline::raise_floor(Revision floor) {
  invariant(floor >= floor_, "the floor never falls");
  floor_ = floor;
  auto kept = first_after(floor);
  if (kept != starts_.begin()) --kept;
  std::vector<RunStart> dropped(starts_.cbegin(), kept);
  starts_.erase(starts_.begin(), kept);
  return dropped;
}

std::vector<Run> Timeline::runs(Revision head) const {
  std::vector<Run> runs;
  runs.reserve(starts_.size());
  for (const RunStart& start : starts_) {
    if (!runs.empty()) runs.back().last = start.previous_last;
    runs.push_back({start.first, head});
  }
  return runs;
}

std::vector<RunStart>::const_iterator Timeline::first_after(Revision revision) const {
  return std::ranges::upper_bound(starts_, revision, {}, &RunStart::first);
}

Revision Timeline::at_or_after(Revision revision) const {
  const auto next = first_after(revision);
  if (next == starts_.end()) return revision;
  return next == starts_.begin() || revision > next->previous_last ? next->first : revision;
}

Revision Timeline::next_with_events(Revision revision) const {
  revision = at_or_after(revision);
  while (std::ranges::binary_search(starts_, revision, {}, &RunStart::first)) {
    revision = at_or_after(revision.next());
  }
  return revision;
}

int64_t Timeline::retained(Revision head) const {
  int64_t count = 0;
  for (const Run& run : runs(head)) count += run.last.value - std::max(run.first, floor_).value + 1;
  return count;
}

Revision Timeline::back_from(Revision head, int64_t count) const {
  const std::vector<Run> all = runs(head);
  for (auto run = all.rbegin(); run != all.rend(); ++run) {
    const int64_t length = run->last.value - run->first.value + 1;
    if (count < length) return std::max(floor_, Revision{run->last.value - count});
    count -= length;
  }
  return floor_;
}

Result<> Timeline::check_read(Revision revision, Revision head) const {
  if (revision > head) {
    return fail(Code::future_revision, "revision {} is beyond the head, {}", revision, head);
  }
  if (revision < floor_) {
    return fail(Code::compacted, "revision {} is compacted: history starts at {}", revision,
                floor_);
  }
  if (at_or_after(revision) != revision) {
    return fail(Code::compacted, "revision {} is not part of this store's history", revision);
  }
  return {};
}

Result<> Timeline::check_cursor(Revision cursor, Revision head) const {
  if (cursor > floor_ && check_read(cursor.previous(), head)) return {};
  return check_read(cursor, head);
}

Revision clock_revision(Time now) {
  constexpr std::chrono::sys_days epoch{std::chrono::year{2026} / 1 / 1};
  constexpr std::chrono::microseconds tick{4};
  if (now < epoch) return {};
  const Revision ticks{(now - epoch) / tick};
  return can_start_above(ticks) ? ticks : Revision{};
}

Revision leap_above(Revision revision, uint64_t random) {
  constexpr int64_t least = int64_t{1} << 28;
  return {revision.value + least + static_cast<int64_t>(random % least)};
}

Revision start_above(Revision known, Time now, uint64_t random) {
  const Revision clock = clock_revision(now);
  return clock > known ? clock : leap_above(known, random);
}

// Half the range is kept from anything outside, which leaves room for millions of runs.
bool can_start_above(Revision known) { return known.value < revision_limit.value / 2; }

bool is_credible(Revision cursor, Revision head) {
  constexpr int64_t fourteen_digits = 90'000'000'000'000;
  return can_start_above(cursor) &&
         (cursor.value <= fourteen_digits || cursor.value - head.value <= int64_t{1} << 40);
}

}  // namespace keelson::store
