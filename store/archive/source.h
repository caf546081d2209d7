// store/archive/source.h: restores from, and checks, anything that a store can be made from.
#pragma once
#include "store/archive/reader.h"
#include "store/backup/restore.h"

namespace keelson {

enum class SourceKind {
  snapshot,
  archive,
  store,  // A data directory, or a store's own directory, such as one that was replaced.
  etcd_directory,
};

struct Source {
  Path path;
  std::optional<Moment> at;  // Only for an archive.
  bool salvage = false;      // Only for a store or an archive.
  bool has_hash = true;      // Only for a snapshot.
};

[[nodiscard]] Result<SourceKind> kind_of(const Files& files, const Path& path);

// A stopped store, locked against a server for as long as this lives.
struct HeldStore {
  std::unique_ptr<FileLock> lock;
  std::unique_ptr<StoppedStore> store;
};

// `in_use` under a running server.
[[nodiscard]] Result<HeldStore> hold_store(const Files& files, const Path& path,
                                           bool salvage = false);

[[nodiscard]] Result<std::unique_ptr<Image>> open_source(const Source& source,
                                                         const Files& files = {},
                                                         const Progress& progress = {});

// As `restore`. The source may be the target itself. The new store also starts above the archive
// that the target last wrote to.
[[nodiscard]] Result<RestoreReport> restore_from(const Source& source, RestoreOptions options);

struct Verified {
  SourceKind kind = SourceKind::snapshot;
  ImageInfo latest;
  std::vector<Timeline> timelines;  // Of an archive.
};

// Reads all that there is against its checksums, and changes nothing. Damage is an error.
[[nodiscard]] Result<Verified> verify(const Source& source, const Files& files = {},
                                      const Progress& progress = {});

}  // namespace keelson
