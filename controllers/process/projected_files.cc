#include "controllers/process/projected_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "controllers/shim/posix.h"
#include "store/disk.h"
#include "store/files.h"

namespace keelson::process {
namespace {

namespace fs = std::filesystem;

constexpr size_t max_projected_bytes = size_t{64} << 20;
constexpr const char* draft_name = "..draft";  // No path or key can start with two dots.

mode_t mode_of(const ProjectedFiles::File& file) { return file.executable ? 0500 : 0400; }

bool holds_file(const fs::path& path, const ProjectedFiles::File& file, const shim::User& owner) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0 && status.st_mode == (S_IFREG | mode_of(file)) &&
         (owner.uid < 0 || status.st_uid == owner.uid) &&
         static_cast<size_t>(status.st_size) == file.bytes.size() &&
         shim::read_path(path) == file.bytes;
}

bool has_files_below(const ProjectedFiles& wanted, const std::string& path) {
  const auto next = wanted.files.lower_bound(path + "/");
  return next != wanted.files.end() && next->first.starts_with(path + "/");
}

std::vector<fs::path> unwanted_entries(const ProjectedFiles& wanted) {
  std::vector<fs::path> unwanted;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(wanted.directory, error), end; entry != end;
       entry.increment(error)) {
    const std::string path = entry->path().lexically_relative(wanted.directory);
    const bool is_directory = fs::is_directory(entry->symlink_status(error));
    if (is_directory ? has_files_below(wanted, path) : wanted.files.contains(path)) continue;
    unwanted.push_back(entry->path());
    entry.disable_recursion_pending();
  }
  return unwanted;
}

// Directories stay the server's, so a program cannot plant a link for the server to write through.
Result<> make_open_directory(const fs::path& path) {
  constexpr mode_t open_to_all = 0755;
  std::error_code error;
  if (fs::is_directory(path, error)) return {};
  KEELSON_TRY(make_open_directory(path.parent_path()));
  if ((::mkdir(path.c_str(), open_to_all) != 0 && errno != EEXIST) ||
      ::chmod(path.c_str(), open_to_all) != 0) {
    return system_failure(errno, "make", path);
  }
  return {};
}

Result<> write_projected(const fs::path& path, const ProjectedFiles::File& file,
                         const shim::User& owner) {
  KEELSON_TRY(make_open_directory(path.parent_path()));
  const fs::path draft = path.parent_path() / draft_name;
  const shim::Fd fd = shim::open_fd(draft, O_WRONLY | O_CREAT | O_EXCL);
  if (!fd || !shim::write_fully(fd.get(), file.bytes) || ::fchmod(fd.get(), mode_of(file)) != 0 ||
      ::fchown(fd.get(), static_cast<uid_t>(owner.uid), static_cast<gid_t>(owner.gid)) != 0 ||
      ::rename(draft.c_str(), path.c_str()) != 0) {
    return system_failure(errno, "write", path);
  }
  return {};
}

Possible<References::Data> contents_by_path(const FileSource& source, const References& from) {
  const Origin origin = source.secret || source.secret_key ? Origin::secret : Origin::config_map;
  References::Data contents;
  if (const auto& key = source.secret_key ? source.secret_key : source.config_map_key) {
    KEELSON_LET(bytes, from.one(origin, *key));
    if (bytes) contents[source.path] = std::move(*bytes);
    return contents;
  }
  KEELSON_LET(data, from.all(origin, source.secret ? *source.secret : source.config_map.value()));
  for (auto& [key, bytes] : data) contents[source.path + "/" + key] = std::move(bytes);
  return contents;
}

bool stays_below(const fs::path& path) {
  return path.is_relative() && std::ranges::none_of(path, [](const fs::path& part) {
           return part.empty() || part == "." || part.native().starts_with("..");
         });
}

}  // namespace

Possible<> ProjectedFiles::add(const std::vector<FileSource>& sources, const References& from) {
  size_t total_bytes = 0;
  for (const FileSource& source : sources) {
    KEELSON_LET(contents, contents_by_path(source, from));
    for (auto& [path, bytes] : contents) {
      if (!stays_below(path)) return obstacle("InvalidSpec", "\"{}\" cannot name a file", path);
      total_bytes += bytes.size();
      if (total_bytes > max_projected_bytes) {
        return obstacle("InvalidSpec", "its files hold more than 64 MiB together");
      }
      files[path] = {std::move(bytes), source.executable};
    }
  }
  for (const auto& [path, file] : files) {
    if (has_files_below(*this, path)) {
      return obstacle("InvalidSpec", "\"{}\" would be both a file and a directory", path);
    }
  }
  return {};
}

bool ProjectedFiles::are_on_disk() const {
  const auto is_on_disk = [&](const auto& entry) {
    return holds_file(directory / entry.first, entry.second, owner);
  };
  return std::ranges::all_of(files, is_on_disk) && unwanted_entries(*this).empty();
}

Result<> ProjectedFiles::write() const {
  KEELSON_TRY(make_open_directory(directory));
  for (const fs::path& path : unwanted_entries(*this)) KEELSON_TRY(Files().remove_all(path));
  for (const auto& [path, file] : files) {
    if (holds_file(directory / path, file, owner)) continue;
    KEELSON_TRY(write_projected(directory / path, file, owner));
  }
  return {};
}

}  // namespace keelson::process
