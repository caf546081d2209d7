// store/backup/backup.h: puts a snapshot in a file that appears whole or not at all.
#pragma once
#include "store/backup/snapshot.h"

namespace keelson {

// Gives a whole snapshot to the sink, in pieces of any size, or fails.
using SnapshotSource = absl::FunctionRef<Result<>(SnapshotSink)>;

// Returns the size of the file, which is 0600 and durable. An earlier file of that name stays until
// then. What an interrupted backup to the same path left is removed.
[[nodiscard]] Result<uint64_t> save_snapshot(const Files& files, const Path& path,
                                             SnapshotSource source, const Progress& progress = {});

// The same, of an image.
[[nodiscard]] Result<uint64_t> save_image(const Files& files, const Path& path, const Image& image,
                                          const Progress& progress = {});

}  // namespace keelson
