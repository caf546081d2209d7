// store/archive/shipper.h: brings an open archive up to date with its store, one round at a time.
#pragma once
#include <absl/container/flat_hash_set.h>

#include <atomic>
#include <future>
#include <span>

#include "store/archive/archiver.h"
#include "store/archive/directory.h"
#include "store/archive/feed.h"

namespace keelson::archive {

// Snapshots are written on a second thread, so that the log keeps up meanwhile. After any error,
// drop it and make another. For one thread at a time; all its arguments must outlive it.
class Shipper {
 public:
  Shipper(Store& store, Feed& feed, const ArchiveOptions& options, Directory directory);
  ~Shipper();
  Shipper(const Shipper&) = delete;
  Shipper& operator=(const Shipper&) = delete;

  // Goes on where the archive ends if that is in the store's history. Otherwise starts a timeline.
  [[nodiscard]] Result<> start();
  // Makes the commits up to `head` durable in the archive, or a large part of them.
  [[nodiscard]] Result<> ship(Revision head);
  // Waits for a snapshot that the archive cannot do without, and ships what is left.
  [[nodiscard]] Result<> finish();

  [[nodiscard]] const Manifest& manifest() const { return directory_.manifest(); }
  [[nodiscard]] Revision shipped() const { return manifest().segments.back().last; }
  // False until the first snapshot of the timeline is whole.
  [[nodiscard]] bool is_restorable() const;
  // Why the last periodic snapshot failed. The log goes on without it.
  [[nodiscard]] const std::optional<Error>& snapshot_failure() const { return snapshot_failure_; }

 private:
  Segment& last() { return directory_.manifest().segments.back(); }
  [[nodiscard]] Time now() const { return store_.options().clock->now(); }

  Result<> start_timeline();
  Result<> next_segment();
  Result<> copy_commits(Revision head);
  Result<> copy_commit(std::span<const Event> events);
  void copy_settings();
  Result<> write_pending();

  [[nodiscard]] bool is_snapshot_due() const;
  Result<> start_periodic_snapshot();
  void start_snapshot(std::unique_ptr<Image> image);
  Result<> collect_snapshot();
  void cancel_snapshot();

  Store& store_;
  Feed& feed_;
  const ArchiveOptions& options_;
  Directory directory_;
  std::string pending_;   // Records for the last segment.
  Revision last_commit_;  // Or the snapshot, if a timeline has just started.
  absl::flat_hash_set<int64_t> leases_in_round_;
  std::optional<Settings> settings_;  // As the archive has them, if that is known.

  std::atomic<bool> cancelled_ = false;
  std::future<Result<uint64_t>> snapshot_;
  uint64_t snapshot_segment_ = 0;
  std::optional<Error> snapshot_failure_;
  std::chrono::seconds snapshot_backoff_{};
  std::chrono::steady_clock::time_point next_snapshot_attempt_;
};

}  // namespace keelson::archive
