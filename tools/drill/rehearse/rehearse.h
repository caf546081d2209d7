// tools/drill/rehearse/rehearse.h: restores a backup into a scratch directory, and finds out what
// would follow. docs/rehearsal.md is the manual.
//
// No controller runs: they only plan. So nothing in the backup is executed, and no site or node is
// contacted.
#pragma once
#include "controllers/plane/control_plane.h"
#include "controllers/runtime/preview.h"
#include "tools/drill/rehearse/losses.h"

namespace keelson::drill {

struct RehearsalOptions {
  Source source;  // A snapshot or an archive.
  Path scratch;   // An empty directory, with room for two stores.
  // Of the server that would be restored. Its `data_dir`, which may be empty, is only read: for the
  // writes since the backup, and for what runs now. An embedder gives its controllers here.
  PlaneOptions plane;
  size_t limit = 0;  // On the lost keys that are named. Zero is none.
  Progress progress;
};

struct Rehearsal {
  SourceKind kind = SourceKind::snapshot;
  ImageInfo backup;
  int64_t keys = 0;
  std::chrono::microseconds restore_time{};
  std::chrono::microseconds start_time{};  // From then until a request has been answered.
  Result<Losses> losses;                   // An error if there is nothing to compare with.
  controllers::Preview plan;
};

// Fails if the backup does not restore, or the restored store does not serve.
[[nodiscard]] Result<Rehearsal> rehearse(const RehearsalOptions& options);

}  // namespace keelson::drill
