#include "store/backup/history.h"

namespace keelson {
namespace {

constexpr size_t history_read_bytes = size_t{1} << 20;

template <typename AnyStore>
Result<> read_runs(const AnyStore& store, const HistoryQuery& query, EventVisitor visit) {
  // In this order: runs that a compaction drops in between then show as a higher floor.
  const std::vector<Run> runs = store.runs();
  const Revision floor = store.floor();
  if (query.first && query.first < floor) {
    return fail(Code::compacted, "revision {} has been compacted; the store's history starts at {}",
                query.first, floor);
  }
  for (const Run& run : runs) {
    const Revision last = query.last ? std::min(query.last, run.last) : run.last;
    for (Revision next = std::max({run.first, floor, query.first}); next <= last;) {
      KEELSON_LET(changes, store.changes(next, query.keys, history_read_bytes));
      for (Event& event : changes.events) {
        if (event.entry.mod_revision <= last) KEELSON_TRY(visit(std::move(event)));
      }
      next = changes.through.next();
    }
  }
  return {};
}

}  // namespace

Result<> read_history(const Store& store, const HistoryQuery& query, EventVisitor visit) {
  return read_runs(store, query, visit);
}

Result<> read_history(const StoppedStore& store, const HistoryQuery& query, EventVisitor visit) {
  return read_runs(store, query, visit);
}

}  // namespace keelson
