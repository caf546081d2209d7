// store/archive/reader.h: reads an archive, which its store may be writing meanwhile.
#pragma once
#include "store/backup/history.h"
#include "store/backup/image.h"

namespace keelson {

struct ArchiveReadOptions {
  std::optional<Moment> at;  // Otherwise the latest state.
  bool salvage = false;      // Stop at damage, and report the rest as lost.
  Files files;
  Progress progress;
};

[[nodiscard]] bool is_archive(const Files& files, const Path& directory);

// Holds in memory the keys that have changed since the nearest snapshot.
[[nodiscard]] Result<std::unique_ptr<Image>> open_archive(const Path& directory,
                                                          const ArchiveReadOptions& options = {});

// Visits the changes of every timeline, in the order in which they were made.
[[nodiscard]] Result<> read_archive_history(const Files& files, const Path& directory,
                                            const HistoryQuery& query, EventVisitor visit);

// A stretch of history in which every revision can be restored.
struct Timeline {
  Revision first;
  Revision last;
  Time first_time;
  Time last_time;
};

// Reads every file against its checksums and the manifest.
[[nodiscard]] Result<std::vector<Timeline>> verify_archive(const Files& files,
                                                           const Path& directory,
                                                           const Progress& progress = {});

}  // namespace keelson
