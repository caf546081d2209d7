// store/backup/history.h: reads a stretch of a store's changes, in bounded memory.
#pragma once
#include "store/inspect.h"

namespace keelson {

struct HistoryQuery {
  KeyRange keys = KeyRange::all();
  Revision first;  // Zero is the oldest that is kept.
  Revision last;   // Zero is the head.
};

using EventVisitor = absl::FunctionRef<Result<>(Event&&)>;

// Visits the changes in order. `compacted` if `first` is no longer kept. Stops at the visitor's
// first error.
[[nodiscard]] Result<> read_history(const Store& store, const HistoryQuery& query,
                                    EventVisitor visit);
[[nodiscard]] Result<> read_history(const StoppedStore& store, const HistoryQuery& query,
                                    EventVisitor visit);

}  // namespace keelson
