// store/backup/snapshot.h: etcd's snapshot file, in both directions. See docs/backup-formats.md.
#pragma once
#include "store/backup/image.h"

namespace keelson {

// Takes the next piece of a snapshot, at most 1 MiB, and how many bytes will follow it. The last
// piece is the 32-byte hash alone. It may block; an error ends the snapshot.
using SnapshotSink = absl::FunctionRef<Result<>(std::string_view piece, uint64_t remaining)>;

// Streams the image's live keys, leases, users and roles, with few values in memory and no
// temporary file. It waits for the disk.
[[nodiscard]] Result<> write_snapshot(const Image& image, SnapshotSink sink);
// The same, of a running store as it is now. Writers go on meanwhile.
[[nodiscard]] Result<> write_snapshot(const Store& store, SnapshotSink sink);

struct SnapshotOptions {
  bool has_hash = true;  // False for a bare bbolt database, such as etcd's `member/snap/db`.
  Files files;
  Progress progress;
};

// Checks the whole file, and never changes it. A damaged one is `corrupt`.
[[nodiscard]] Result<std::unique_ptr<Image>> open_snapshot(const Path& path,
                                                           const SnapshotOptions& options = {});

}  // namespace keelson
