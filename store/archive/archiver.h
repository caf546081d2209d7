// store/archive/archiver.h: continuous backup of a running store to a directory on another disk.
#pragma once
#include "store/store.h"

namespace keelson {

struct ArchiveOptions {
  Path directory;  // Made if it is missing, unless the store has already written an archive there.
  // Any moment this recent can be restored. Older files are removed.
  std::chrono::seconds retention = std::chrono::hours(7 * 24);
  // A new snapshot is written this often, if anything has changed, and whenever the log since the
  // last one outgrows both that snapshot and `min_log_bytes`.
  std::chrono::seconds snapshot_interval = std::chrono::hours(6);
  uint64_t min_log_bytes = uint64_t{64} << 20;
  std::chrono::milliseconds ship_interval{200};
};

struct ArchiveStatus {
  Revision revision;                // The latest that can be restored. Zero if there is none yet.
  std::chrono::microseconds lag{};  // The age of the oldest commit that cannot be restored yet.
  uint64_t bytes = 0;
  uint64_t snapshots = 0;
  uint64_t failures = 0;         // Since the archiver started.
  std::optional<Error> failure;  // Why it is not working just now. It retries by itself.
};

// Works on threads of its own, and never makes a commit wait. Destroying it ships what is left.
// Callable from any thread; the store must outlive it.
class Archiver {
 public:
  virtual ~Archiver() = default;
  [[nodiscard]] virtual ArchiveStatus status() const = 0;
  // Waits until everything committed so far can be restored, or until an attempt has failed.
  [[nodiscard]] virtual Result<> flush() = 0;
};

// Call it before serving: if the archive is ahead of the store, the store starts a run above it.
// An archive that is slow or absent holds this call up for a moment at most.
[[nodiscard]] std::unique_ptr<Archiver> start_archiver(Store& store, ArchiveOptions options);

// The archive that the store in this data directory last wrote to, if any.
[[nodiscard]] std::optional<Path> last_archive(const Files& files, const Path& data_directory);

}  // namespace keelson
