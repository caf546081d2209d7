// store/archive/manifest.h: the file that says what an archive holds. Nothing else in it counts.
//
// These are decisions on values; docs/backup-formats.md describes the files.
#pragma once
#include "store/backup/image.h"

namespace keelson::archive {

constexpr int archive_format = 1;
constexpr auto manifest_name = "manifest";
// A copy that is rewritten only when files come or go, for salvage.
constexpr auto spare_manifest_name = "manifest.spare";

// A log of the commits after `start`, and perhaps a snapshot at `start`. Its times never fall.
struct Segment {
  uint64_t number = 0;
  bool continues = false;  // It starts where the one before ends. Otherwise it starts a timeline.
  Revision start;
  Revision last;
  Time opened;
  Time first_time;  // Of its first commit, or of the snapshot that starts a timeline.
  Time last_time;
  uint64_t commits = 0;
  uint64_t log_bytes = 0;       // Whatever the file holds beyond this was never made durable.
  uint64_t snapshot_bytes = 0;  // Zero if it has no snapshot.

  [[nodiscard]] std::string log_name() const;
  [[nodiscard]] std::string snapshot_name() const;
};

struct Manifest {
  uint64_t store_id = 0;
  Revision highest;               // Of all that the archive has ever held.
  std::vector<Segment> segments;  // Oldest first.

  // The nearest segment, at or before `index` in the same timeline, that has a snapshot.
  [[nodiscard]] std::optional<size_t> base_of(size_t index) const;
  // Removes the last timeline if its first snapshot was never finished.
  void drop_unfinished();
  // How many of the oldest segments are not needed to restore any time from `oldest` on. The two
  // newest snapshots are always needed, whatever the clock says.
  [[nodiscard]] size_t expired(Time oldest) const;
  // The segment that holds the state at `moment`. An error says what the archive does have.
  [[nodiscard]] Result<size_t> find(const Moment& moment) const;
};

[[nodiscard]] std::string encode(const Manifest& manifest);
[[nodiscard]] Result<Manifest> decode_manifest(std::string_view text);
[[nodiscard]] Result<Manifest> read_manifest(const Files& files, const Path& path);

}  // namespace keelson::archive
