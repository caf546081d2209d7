// store/reader.h: answers reads from the index and the records, as of one head.
#pragma once
#include <span>

#include "store/database.h"
#include "store/index.h"
#include "store/store.h"
#include "store/timeline.h"

namespace keelson::store {

// What readers share until a run starts, the floor rises or the database is reopened. While an
// epoch lives, the records at and above its floor stay.
struct Epoch {
  std::shared_ptr<Database> database;
  Timeline timeline;
};

// A cheap value, callable from any thread. The calls mean what they do in `Store`.
struct Reader {
  const Index* index = nullptr;
  std::shared_ptr<const Epoch> epoch;
  Revision head;
  // For the writer: the events that are in the index and not yet in the database.
  const std::vector<Event>* pending = nullptr;

  [[nodiscard]] Result<std::optional<Entry>> get(std::string_view key, Revision revision) const;
  [[nodiscard]] Result<RangeOutcome> range(const Range& range) const;
  // Reads at `revision`, which the caller has checked, whatever `range` says.
  [[nodiscard]] Result<RangeOutcome> range_at(const Range& range, Revision revision) const;
  [[nodiscard]] Result<Changes> changes(Revision from, const KeyRange& keys, size_t max_bytes,
                                        Revision up_to) const;
  [[nodiscard]] Result<Revision> revision_at(Time time) const;
  [[nodiscard]] Result<> scan(Revision revision, absl::FunctionRef<Result<>(Event&&)> visit) const;

  // As `Database::read`.
  [[nodiscard]] Result<> read(std::span<const Position> positions,
                              absl::FunctionRef<void(size_t, const Record&)> visit,
                              size_t bytes = 0) const;
};

}  // namespace keelson::store
