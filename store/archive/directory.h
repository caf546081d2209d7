// store/archive/directory.h: the files of an archive, open for writing.
#pragma once
#include "store/archive/manifest.h"

namespace keelson::archive {

// Holds the archive's lock. Changes to `manifest()` and appended bytes count only after `commit`.
// After any error, drop it and open it again. For one thread at a time.
class Directory {
 public:
  // Starts a new archive if there is none, unless the store has already written one at `path`: an
  // empty mount point must not pass for it. Refuses the archive of another store.
  [[nodiscard]] static Result<Directory> open(const Store& store, const Path& path);

  [[nodiscard]] Manifest& manifest() { return manifest_; }
  [[nodiscard]] const Manifest& manifest() const { return manifest_; }

  // Fails if the archive has been unmounted, moved or changed by someone else.
  [[nodiscard]] Result<> check_present() const;
  // False if the last log has been cut or removed, so that nothing can follow it.
  [[nodiscard]] bool is_log_whole() const;
  // Gives the segment its number, and makes it the last.
  [[nodiscard]] Result<> add(Segment segment);
  // To the log of the last segment.
  [[nodiscard]] Result<> append(std::string_view records);
  // Writes nothing if nothing has changed.
  [[nodiscard]] Result<> commit();
  // These two commit. No snapshot may be in progress for the first, which also removes stray files.
  [[nodiscard]] Result<> drop_unfinished();
  [[nodiscard]] Result<> remove_oldest(size_t segments);

 private:
  Directory(Files files, Path path) : files_(std::move(files)), path_(std::move(path)) {}

  Result<> load(uint64_t store_id);
  Result<> sync_log();

  Files files_;
  Path path_;
  std::unique_ptr<FileLock> lock_;
  Manifest manifest_;
  std::string committed_;                 // The manifest as it is on disk.
  std::vector<std::string> spare_files_;  // Those that the spare manifest lists.
  std::unique_ptr<FileWriter> log_;
  bool log_unsynced_ = false;
};

// Where a data directory records the archive that it writes to.
[[nodiscard]] Path marker_path(const Path& data_directory);

}  // namespace keelson::archive
