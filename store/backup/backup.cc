#include "store/backup/backup.h"

#include <absl/random/random.h>

#include <tuple>

namespace keelson {
namespace {

// A sync of one huge file would hold up the store's own syncs on the same disk.
constexpr uint64_t backup_sync_bytes = uint64_t{16} << 20;

// Held for as long as the partial file is being written. It is a file of its own, since on SMB a
// lock keeps out writes through any other descriptor.
Path lock_of(Path partial) { return partial += ".lock"; }

void remove_partial(const Files& files, const Path& partial) {
  std::ignore = files.remove_all(partial);
  std::ignore = files.remove_all(lock_of(partial));
}

void remove_abandoned(const Files& files, const Path& directory, std::string_view prefix) {
  for (const std::string& name : files.list(directory).value_or(std::vector<std::string>())) {
    if (!name.starts_with(prefix)) continue;
    Path partial = directory / name;
    if (partial.extension() == ".lock") partial.replace_extension();
    if (files.lock(lock_of(partial))) remove_partial(files, partial);
  }
}

Result<uint64_t> write_partial(const Files& files, const Path& path, SnapshotSource source,
                               const Progress& progress) {
  KEELSON_LET(file, files.update(path));
  uint64_t synced = 0;
  KEELSON_TRY(source([&](std::string_view piece, uint64_t remaining) -> Result<> {
    KEELSON_TRY(file->append(piece));
    if (progress) progress("writing", file->size(), file->size() + remaining);
    if (file->size() - synced < backup_sync_bytes) return {};
    synced = file->size();
    return file->sync();
  }));
  KEELSON_TRY(file->sync());
  return file->size();
}

}  // namespace

Result<uint64_t> save_snapshot(const Files& files, const Path& path, SnapshotSource source,
                               const Progress& progress) {
  std::error_code ignored;
  const auto existing = std::filesystem::status(path, ignored);
  if (!path.has_filename() || (exists(existing) && !is_regular_file(existing))) {
    return fail(Code::invalid_argument, "{} is not a regular file; name a file for the backup",
                path.string());
  }
  const Path directory = path.has_parent_path() ? path.parent_path() : ".";
  if (!files.is_directory(directory)) {
    return fail(Code::not_found, "there is no directory {}", directory.string());
  }
  const std::string prefix = fmt::format(".{}.partial-", path.filename().string());
  remove_abandoned(files, directory, prefix);
  const Path partial =
      directory / fmt::format("{}{:016x}", prefix, absl::Uniform<uint64_t>(absl::BitGen()));
  KEELSON_LET(lock, files.lock(lock_of(partial)));
  std::ignore = lock;

  auto saved = write_partial(files, partial, source, progress).and_then([&](uint64_t bytes) {
    return files.rename(partial, path).map([&] { return bytes; });
  });
  remove_partial(files, partial);
  if (!saved) return saved;
  KEELSON_TRY(files.sync_directory(directory));
  return saved;
}

Result<uint64_t> save_image(const Files& files, const Path& path, const Image& image,
                            const Progress& progress) {
  return save_snapshot(
      files, path, [&](SnapshotSink sink) { return write_snapshot(image, sink); }, progress);
}

}  // namespace keelson
