#include "store/reader.h"

#include <algorithm>

namespace keelson::store {
namespace {

// The last revision of `run` that was committed by `time`, given that its first one was.
Result<Revision> last_by(const Reader& reader, Run run, Time time) {
  while (run.first < run.last) {
    const Position middle{{run.last.value - (run.last.value - run.first.value) / 2}};
    KEELSON_TRY(reader.read({&middle, 1}, [&](size_t, const Record& record) {
      if (record.time <= time) {
        run.first = middle.revision;
      } else {
        run.last = middle.revision.previous();
      }
    }));
  }
  return run.first;
}

}  // namespace

Result<> Reader::read(std::span<const Position> positions,
                      absl::FunctionRef<void(size_t, const Record&)> visit, size_t bytes) const {
  if (pending == nullptr || pending->empty()) return epoch->database->read(positions, visit, bytes);
  for (size_t place = 0; place < positions.size(); ++place) {
    const Position position = positions[place];
    if (position.revision < pending->front().entry.mod_revision) {
      KEELSON_TRY(epoch->database->read(
          {&position, 1}, [&](size_t, const Record& record) { visit(place, record); }));
      continue;
    }
    const auto first =
        std::ranges::lower_bound(*pending, position.revision, {},
                                 [](const Event& event) { return event.entry.mod_revision; });
    const Event& event = first[position.sub];
    visit(place, record_of(event.entry, position, event.time));
  }
  return {};
}

Result<std::optional<Entry>> Reader::get(std::string_view key, Revision revision) const {
  std::optional<Entry> entry;
  if (const auto found = index->find(key, revision)) {
    const Position position = found->version.position();
    KEELSON_TRY(read({&position, 1},
                     [&](size_t, const Record& record) { entry = record.to_event().entry; }));
  }
  return entry;
}

Result<RangeOutcome> Reader::range(const Range& range) const {
  if (range.keys.key.empty()) return fail(Code::empty_key, "a key may not be empty");
  if (range.revision.value <= 0) return range_at(range, head);
  KEELSON_TRY(epoch->timeline.check_read(range.revision, head));
  return range_at(range, range.revision);
}

Result<Changes> Reader::changes(Revision from, const KeyRange& keys, size_t max_bytes,
                                Revision up_to) const {
  constexpr size_t record_overhead_bytes = 64;
  KEELSON_TRY(epoch->timeline.check_cursor(from, head));
  Changes changes{.through = up_to ? std::min(up_to, head) : head};
  size_t examined = 0;
  KEELSON_TRY(epoch->database->scan_events(from, [&](const Record& record) {
    if (record.position.revision > changes.through) return false;
    if (keys.contains(record.key)) changes.events.push_back(record.to_event());
    examined += record.key.size() + record.value.size() + record_overhead_bytes;
    if (examined < max_bytes || !record.ends_revision) return true;
    changes.through = record.position.revision;
    return false;
  }));
  return changes;
}

Result<Revision> Reader::revision_at(Time time) const {
  const Timeline& timeline = epoch->timeline;
  const std::vector<Run> runs = timeline.runs(head);
  Time latest_start = Time::min();
  Revision found;
  bool found_goes_on = false;  // Its run has a later commit.
  for (size_t i = 0; i < runs.size(); ++i) {
    const Time start = timeline.starts()[i].time;
    const bool clock_was_behind = start < latest_start;
    if (start <= timeline.starts().back().time) latest_start = std::max(latest_start, start);
    if (start > time) continue;

    Run run = runs[i];
    if (run.first < timeline.floor()) run.first = timeline.floor().previous();
    KEELSON_LET(revision, last_by(*this, run, time));
    // A machine that booted in 1970 says nothing about the decades after that run's last commit.
    if (clock_was_behind && revision == run.last) continue;
    if (found_goes_on) {
      return fail(Code::failed_precondition,
                  "the store's clock read that time twice: give revision {} or {} instead", found,
                  revision);
    }
    if (revision < timeline.floor()) continue;
    found = revision;
    found_goes_on = revision < run.last;
  }
  if (found) return found;
  return fail(Code::compacted, "the store's history does not reach back to that time");
}

Result<> Reader::scan(Revision revision, absl::FunctionRef<Result<>(Event&&)> visit) const {
  // One walk of the index and a sort cost far less than looking up each record's key.
  std::vector<Position> live;
  live.reserve(static_cast<size_t>(index->count(KeyRange::all(), revision)));
  for (Index::Resume from = ""; from;) {
    from =
        index->visit_live(*from, KeyRange::all(), revision, [&](auto /*key*/, const Found& found) {
          live.push_back(found.version.position());
          return true;
        });
  }
  if (live.empty()) return {};
  std::ranges::sort(live);

  Result<> visited;
  auto next = live.begin();
  KEELSON_TRY(epoch->database->scan_events(next->revision, [&](const Record& record) {
    // A salvaged store may lack a record that its index lists.
    while (next != live.end() && *next < record.position) ++next;
    if (next == live.end()) return false;
    if (*next == record.position) visited = visit(record.to_event());
    return visited.has_value();
  }));
  return visited;
}

}  // namespace keelson::store
