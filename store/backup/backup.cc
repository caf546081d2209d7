#include "store/backup/backup.h"

#include <absl/random/random.h>

#include <tuple>

namespace keelson {
namespace {

// A sync of one huge file would hold up the store's own syncs on the same disk.
constexpr uint64_t backup_sync_bytes = uint64_t{16} << 20;

// A partial file is locked for as long as it is being written.
void remove_abandoned(const Files& files, const Path& directory, std::string_view prefix) {
  for (const std::string& name : files.list(directory).value_or(std::vector<std::string>())) {
    if (name.starts_with(prefix) && files.lock(directory / name)) {
      std::ignore = files.remove_all(directory / name);
    }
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
  KEELSON_LET(lock, files.lock(partial));
  std::ignore = lock;

  auto saved = write_partial(files, partial, source, progress).and_then([&](uint64_t bytes) {
    return files.rename(partial, path).map([&] { return bytes; });
  });
  if (!saved) {
    std::ignore = files.remove_all(partial);
    return saved;
  }
  KEELSON_TRY(files.sync_directory(directory));
  return saved;
}

Result<uint64_t> save_image(const Files& files, const Path& path, const Image& image,
                            const Progress& progress) {
  return save_snapshot(
      files, path, [&](SnapshotSink sink) { return write_snapshot(image, sink); }, progress);
}

}  // namespace keelson
