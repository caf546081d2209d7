#include "store/files.h"

#include "store/disk.h"

namespace keelson {
namespace {

Path parent_of(const Path& path) {
  const Path parent = (path.has_filename() ? path : path.parent_path()).parent_path();
  return parent.empty() ? "." : parent;
}

Result<> unless(Code harmless, Result<> result) {
  if (!result && result.error().code == harmless) return {};
  return result;
}

}  // namespace

Result<std::string> FileReader::read(uint64_t offset, size_t bytes) const {
  std::string buffer(bytes, '\0');
  KEELSON_LET(got, read_into(offset, buffer));
  buffer.resize(got);
  return buffer;
}

Files::Files() : disk_(system_disk()) {}

Result<std::unique_ptr<FileReader>> Files::open(const Path& path) const {
  return disk_->open(path);
}

Result<std::unique_ptr<FileWriter>> Files::create(const Path& path) const {
  // A new file, never the old one emptied, which could be a link or be open to others.
  auto file = disk_->create(path);
  if (file || file.error().code != Code::already_exists) return file;
  KEELSON_TRY(disk_->remove(path));
  return disk_->create(path);
}

Result<std::unique_ptr<FileWriter>> Files::update(const Path& path) const {
  return exists(path) ? disk_->update(path) : disk_->create(path);
}

Result<std::string> Files::read(const Path& path) const {
  KEELSON_LET(file, open(path));
  return file->read(0, file->size());
}

Result<> Files::replace(const Path& path, std::string_view bytes) const {
  return replace(path, [&](FileWriter& file) { return file.append(bytes); });
}

Result<> Files::replace(const Path& path, absl::FunctionRef<Result<>(FileWriter&)> fill) const {
  const Path partial = path.string() + ".partial";
  auto written = [&]() -> Result<> {
    KEELSON_LET(file, create(partial));
    KEELSON_TRY(fill(*file));
    KEELSON_TRY(file->sync());
    return rename(partial, path);
  }();
  if (!written) {
    std::ignore = disk_->remove(partial);
    return written;
  }
  return sync_directory(parent_of(path));
}

bool Files::exists(const Path& path) const {
  // What cannot be examined may well be there, and using it then reports the real cause.
  const auto info = disk_->info(path);
  return info || info.error().code != Code::not_found;
}

bool Files::is_directory(const Path& path) const {
  const auto info = disk_->info(path);
  return info && info->is_directory;
}

Result<uint64_t> Files::size(const Path& path) const {
  KEELSON_LET(info, disk_->info(path));
  return info.size;
}

Result<std::vector<std::string>> Files::list(const Path& directory) const {
  return disk_->list(directory);
}

Result<> Files::make_directories(const Path& directory) const {
  const auto info = disk_->info(directory);
  if (info) return info->is_directory ? Result<>() : system_failure(ENOTDIR, "use", directory);
  if (info.error().code != Code::not_found || directory.empty()) return fail(info.error());
  const Path parent = parent_of(directory);
  KEELSON_TRY(make_directories(parent));
  KEELSON_TRY(unless(Code::already_exists, disk_->make_directory(directory)));
  return sync_directory(parent);
}

Result<> Files::sync_directory(const Path& directory) const {
  return disk_->sync_directory(directory.empty() ? "." : directory);
}

Result<> Files::rename(const Path& from, const Path& to) const { return disk_->rename(from, to); }

Result<> Files::exchange(const Path& one, const Path& other) const {
  return disk_->exchange(one, other);
}

Result<> Files::remove_all(const Path& path) const {
  // Trying the name first means that a symbolic link is removed and never followed.
  auto removed = unless(Code::not_found, disk_->remove(path));
  if (removed || removed.error().code != Code::failed_precondition) return removed;
  KEELSON_LET(names, list(path));
  for (const std::string& name : names) KEELSON_TRY(remove_all(path / name));
  return disk_->remove(path);
}

Result<std::unique_ptr<FileLock>> Files::lock(const Path& path) const { return disk_->lock(path); }

}  // namespace keelson
