// store/state.h: all that is durable, as the store holds it in memory.
#pragma once
#include <atomic>
#include <mutex>

#include "store/lease_table.h"
#include "store/reader.h"

namespace keelson::store {

// Callable from any thread. Only the thread that commits changes it, and only after a sync; the
// exceptions are the index, which has its own lock, and the deadlines of short leases.
struct State {
  Index index;
  uint64_t store_id = 0;
  std::shared_ptr<Clock> clock;
  LeaseTime lease_clock_offset{};

  // Written under the mutex, and readable without it.
  std::atomic<Revision> head;
  std::atomic<Revision> floor;
  std::atomic<Revision> term;

  mutable std::mutex mutex;  // Guards all below.
  std::shared_ptr<const Epoch> epoch;
  std::vector<std::weak_ptr<const Epoch>> older_epochs;
  LeaseTable leases;
  Settings settings;
  StoreStatus counters;  // Only the fields that nothing else holds.

  [[nodiscard]] LeaseTime lease_now() const { return clock->elapsed() + lease_clock_offset; }
  // These take the mutex.
  [[nodiscard]] Reader reader() const;
  [[nodiscard]] Result<std::unique_ptr<View>> view(Revision revision) const;
  [[nodiscard]] std::optional<Error> failure() const;
  // The lowest floor that any reader still relies on.
  [[nodiscard]] Revision pinned_floor() const;
  // The caller holds the mutex.
  void begin_epoch(Epoch next);
};

// What the quota counts: keys and values, and an estimate of what each record adds.
[[nodiscard]] uint64_t used_bytes(const IndexTotals& totals);
[[nodiscard]] uint64_t history_bytes(const IndexTotals& totals);

}  // namespace keelson::store
