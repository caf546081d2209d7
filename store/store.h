// store/store.h: a durable, ordered map in which each commit has a revision.
//
// Nothing is acknowledged, readable or given to a listener before it is on disk. docs/store.md
// explains runs and revisions, and docs/format.md the files.
#pragma once
#include <absl/functional/any_invocable.h>
#include <absl/functional/function_ref.h>

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "store/clock.h"
#include "store/files.h"
#include "store/txn.h"

namespace keelson {

// The on-disk format that this version writes, and the newest that it opens.
constexpr int format_version = 1;

constexpr std::chrono::seconds min_lease_ttl{2};
constexpr std::chrono::seconds max_lease_ttl{9'000'000'000};

// How much history the store keeps when it compacts by itself. The tightest bound wins; zero is no
// bound, so by default history stays until `Store::compact` is called.
struct Retention {
  std::chrono::seconds age{};
  int64_t revisions = 0;  // Real ones: gaps do not count.
  uint64_t bytes = 0;     // Of replaced and deleted values.
};

struct StoreOptions {
  Path directory;  // The store lives in `directory/store`. Made, 0700, if it is missing.
  bool create_if_missing = true;
  bool count_from_one = false;  // A brand-new store starts at revision 1, as etcd does.
  bool dense = false;           // etcd's numbering throughout: no gaps, so no guard on going back.
  Retention retention;
  uint64_t quota_bytes = 0;  // Puts and grants fail once `used_bytes` would pass it. Zero is none.
  size_t cache_bytes = size_t{16} << 20;
  size_t write_buffer_bytes = size_t{16} << 20;
  size_t reserve_bytes = size_t{48} << 20;  // Held back, and released when the disk fills.
  // Past either bound on waiting writes, blocking calls wait and asynchronous ones are refused.
  size_t max_queued_writes = 65536;
  size_t max_queued_bytes = size_t{256} << 20;
  Files files;
  std::shared_ptr<Clock> clock = system_clock();
};

// Small durable values outside the key space, such as users and roles. They take no revision and
// have no history.
using Settings = std::map<std::string, std::string>;
using SettingChanges = std::map<std::string, std::optional<std::string>>;  // Empty removes.

struct StoreStatus {
  uint64_t store_id = 0;  // Random, positive and below 2^63. Backups and restores keep it.
  Revision head;
  Revision floor;  // The oldest revision that can be read. Zero before any history compaction.
  Revision term;   // The first revision of this run. It never falls.
  int64_t keys = 0;
  int64_t leases = 0;
  uint64_t used_bytes = 0;     // Keys and values of every retained revision.
  uint64_t history_bytes = 0;  // The part of that which is replaced or deleted.
  uint64_t disk_bytes = 0;
  uint64_t side_changes = 0;  // Rises when a lease is granted or ends, or a setting changes.
  // Since the store was opened.
  uint64_t commits = 0;
  uint64_t syncs = 0;
  uint64_t leases_expired = 0;
  std::chrono::microseconds sync_time{};
  // Element i counts the syncs over 2^(i-1) ms and up to 2^i ms; the last counts all slower ones.
  std::array<uint64_t, 15> sync_buckets{};
  size_t queued_writes = 0;
  std::optional<Error> failure;  // Why writes are refused just now. The store retries by itself.
};

// Consecutive history: every event after the revision before, up to `through`.
struct Changes {
  std::vector<Event> events;  // In revision order, then operation order. Whole revisions only.
  Revision through;
};

// The store as it was at one revision. While a view lives, history compaction keeps the records
// that it needs. Callable from any thread; must not outlive its store.
class View {
 public:
  virtual ~View() = default;
  [[nodiscard]] virtual Revision revision() const = 0;
  // As `Store::range`, at the view's revision.
  [[nodiscard]] virtual Result<RangeOutcome> range(const Range& range) const = 0;
  // Visits the put that made each live key, in revision order, holding 16 bytes for each. The
  // fastest way to read everything. Stops at the visitor's first error.
  [[nodiscard]] virtual Result<> scan(absl::FunctionRef<Result<>(Event&&)> visit) const = 0;
  // These two have no history, so they are as they were when the view was taken.
  [[nodiscard]] virtual const std::vector<Lease>& leases() const = 0;
  [[nodiscard]] virtual const Settings& settings() const = 0;
};

// The completion of an asynchronous call. It runs exactly once: on the thread that commits, in
// commit order, or on the caller's if the call is refused. It must be quick, and may start
// asynchronous calls but not blocking writes.
template <typename T = void>
using Done = absl::AnyInvocable<void(Result<T>)>;

// Ends a subscription when destroyed, waiting for a call in progress.
class Subscription {
 public:
  virtual ~Subscription() = default;
};

// Callable from any thread. Results own their bytes. Reads see every write that has been
// acknowledged, and never wait for a sync. Destroying the store finishes the queued writes; do it
// before `main` returns, since RocksDB has statics of its own.
class Store {
 public:
  virtual ~Store() = default;

  // An absent key is not an error.
  [[nodiscard]] virtual Result<std::optional<Entry>> get(std::string_view key) const = 0;
  // A revision below the floor or in a gap is `compacted`; one past the head is `future_revision`.
  [[nodiscard]] virtual Result<RangeOutcome> range(const Range& range) const = 0;

  // Applies one branch of `txn` whole, or nothing. One that `is_read_only` is a read, and runs at
  // once on the caller's thread.
  [[nodiscard]] virtual Result<Outcome> commit(Txn txn) = 0;
  virtual void commit(Txn txn, Done<Outcome> done) = 0;

  // Id zero asks for a new one. A TTL below `min_lease_ttl` is raised to it.
  [[nodiscard]] virtual Result<Lease> grant(LeaseId id, std::chrono::seconds ttl) = 0;
  virtual void grant(LeaseId id, std::chrono::seconds ttl, Done<Lease> done) = 0;
  // Erases the lease's keys in one revision, and returns the head.
  [[nodiscard]] virtual Result<Revision> revoke(LeaseId id) = 0;
  virtual void revoke(LeaseId id, Done<Revision> done) = 0;
  // Gives the lease its full TTL again; `lease_not_found` if it has expired or was restored. Only a
  // long lease waits for a sync; a short one completes on the caller's thread.
  [[nodiscard]] virtual Result<Lease> renew(LeaseId id) = 0;
  virtual void renew(LeaseId id, Done<Lease> done) = 0;
  [[nodiscard]] virtual Result<Lease> lease(LeaseId id, bool with_keys) const = 0;
  [[nodiscard]] virtual std::vector<Lease> leases() const = 0;  // Soonest to expire first.

  // Makes revisions below `revision` unreadable, durably. Their records go in the background.
  [[nodiscard]] virtual Result<> compact(Revision revision) = 0;
  // Waits until the records below the floor are gone and their disk space is given back.
  [[nodiscard]] virtual Result<> reclaim() = 0;

  [[nodiscard]] virtual Settings settings(std::string_view prefix = {}) const = 0;
  // Changes settings, and applies `txn`, all or nothing. A failed compare leaves them unchanged.
  [[nodiscard]] virtual Result<Outcome> change_settings(SettingChanges changes, Txn txn = {}) = 0;

  // History from revision `from` on, for the keys in `keys`, until about `max_bytes` have been
  // examined or `up_to` (zero is the head) is reached. `from` must be at or above the floor, and in
  // a run or just past a run's end: otherwise it is `compacted`, or `future_revision`.
  [[nodiscard]] virtual Result<Changes> changes(Revision from, const KeyRange& keys,
                                                size_t max_bytes, Revision up_to = {}) const = 0;
  // What the key held just before `event`. Empty if nothing, or if that revision is compacted.
  [[nodiscard]] virtual Result<std::optional<Entry>> previous(const Event& event) const = 0;
  // The revision that was the head at `time`. `compacted` if retained history starts later.
  [[nodiscard]] virtual Result<Revision> revision_at(Time time) const = 0;
  [[nodiscard]] virtual Result<std::unique_ptr<View>> view(Revision revision = {}) const = 0;

  // Calls `listener` with all later changes, on the thread that commits, after they are readable
  // and before they are acknowledged. The rules of `Done` apply. It is first called at once, with
  // no events and the present head.
  using Listener = std::function<void(const std::shared_ptr<const Changes>&)>;
  [[nodiscard]] virtual std::unique_ptr<Subscription> subscribe(Listener listener) = 0;
  // Reports that a client has seen `cursor`, which is beyond the head. Once in each opening, the
  // store answers by starting a run well above it.
  virtual void outrun(Revision cursor, Done<> done) = 0;
  // Starts a run above `known`, a revision that this store's past has given out, such as its
  // archive's head. Does nothing if the head is there already.
  [[nodiscard]] virtual Result<> start_run_above(Revision known) = 0;

  [[nodiscard]] virtual Revision head() const = 0;  // Takes no lock; nor do the next two.
  [[nodiscard]] virtual Revision floor() const = 0;
  [[nodiscard]] virtual Revision term() const = 0;
  [[nodiscard]] virtual std::vector<Run> runs() const = 0;  // Those that reach the floor.
  [[nodiscard]] virtual StoreStatus status() const = 0;
  [[nodiscard]] virtual const StoreOptions& options() const = 0;
};

// Recovers the store and starts a new run. `in_use` if another opener holds the directory;
// `corrupt`, with the files untouched, if acknowledged writes are missing; `unsupported` for a
// newer format.
[[nodiscard]] Result<std::unique_ptr<Store>> open_store(StoreOptions options);

// Where the store of a data directory lives.
[[nodiscard]] Path store_path(const Path& directory);

// Takes the lock that `open_store` takes, for work on a stopped store. It lies outside
// `store_path`, so it holds while the store is swapped.
[[nodiscard]] Result<std::unique_ptr<FileLock>> lock_directory(const Files& files,
                                                               const Path& directory);

}  // namespace keelson
