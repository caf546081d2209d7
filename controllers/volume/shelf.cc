#include "controllers/volume/shelf.h"

#include <absl/random/random.h>
#include <fcntl.h>
#include <fts.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>

#include "store/descriptor.h"
#include "store/disk.h"

namespace keelson::volume {
namespace {

using controllers::Json;

constexpr const char* record_file = "record";
constexpr mode_t enter_only = 0711;

Result<Path> usable_path(const Key& volume, const Record& record) {
  if (record.path.empty() || record.released) {
    return fail(Code::failed_precondition, "Volume {} has no directory yet", volume.text());
  }
  if (is_retired(record.phase)) {
    return fail(Code::failed_precondition,
                "Volume {} belongs to a replica that was removed, so nothing may start on it",
                volume.text());
  }
  KEELSON_LET(present, is_present(record.path));
  if (present) return record.path;
  return fail(Code::failed_precondition, "the data of Volume {} is missing from {}", volume.text(),
              record.path);
}

bool is_another_user(const std::string& user) {
  return ::geteuid() == 0 && !user.empty() && user != "root" && user != "0";
}

// A bind mount may be of the same file system, and then its device number does not give it away.
bool is_mount_point(const char* path) {
  struct statx facts = {};
  return ::statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, 0, &facts) == 0 &&
         (facts.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

Path canonical_root(const Path& data_dir) {
  std::error_code error;
  const Path absolute = std::filesystem::absolute(data_dir, error);
  const Path root = std::filesystem::weakly_canonical(absolute / "volumes", error);
  return error ? absolute / "volumes" : root;
}

}  // namespace

void Record::fields(Fields& field) {
  field("uid", uid);
  field("labels", labels);
  field("released", released);
  field("dataId", data_id);
  field("path", path);
  field("home", home);
  field("phase", phase, phase_names()).always();
  field("joined", joined);
  field("drained", drained);
  field("serial", serial);
  field("author", author);
  field("users", users);
  field("kept", kept);
}

Shelf::Shelf(const Path& data_dir)
    : root_(canonical_root(data_dir)), public_root_(root_.parent_path().native() + "-volumes") {}

Path Shelf::directory(const Key& volume) const { return root_ / volume.ns / volume.name; }

Result<Path> Shelf::find(const Key& volume) const {
  KEELSON_LET(record, read(volume));
  return usable_path(volume, record.value_or(Record{}));
}

Result<> Shelf::attach(const Key& volume, const std::string& process, const Path& path,
                       Owner owner) const {
  return change(volume, [&](Record& record) -> Result<> {
    KEELSON_LET(current, usable_path(volume, record));
    if (current != path) {
      return fail(Code::conflict, "Volume {} has been given a new directory", volume.text());
    }
    if (owner.uid >= 0 &&
        ::lchown(path.c_str(), static_cast<uid_t>(owner.uid), static_cast<gid_t>(owner.gid)) != 0) {
      return system_failure(errno, "change the owner of", path);
    }
    if (std::ranges::count(record.users, process) == 0) record.users.push_back(process);
    return {};
  });
}

Result<std::vector<Key>> Shelf::keys() const {
  const Files files;
  std::vector<Key> keys;
  if (!files.exists(root_)) return keys;
  KEELSON_LET(namespaces, files.list(root_));
  for (const std::string& ns : namespaces) {
    // A disk that is mounted here brings a lost+found, which only root may list.
    if (ns == "lost+found") continue;
    KEELSON_LET(found, this->keys(ns));
    keys.insert(keys.end(), found.begin(), found.end());
  }
  return keys;
}

Result<std::vector<Key>> Shelf::keys(const std::string& ns) const {
  const Files files;
  std::vector<Key> keys;
  if (!files.is_directory(root_ / ns)) return keys;
  KEELSON_LET(names, files.list(root_ / ns));
  for (std::string& name : names) {
    if (files.is_directory(root_ / ns / name)) keys.push_back({ns, std::move(name)});
  }
  return keys;
}

Result<std::optional<Record>> Shelf::read(const Key& volume) const {
  const Path path = directory(volume) / record_file;
  const auto bytes = Files().read(path);
  if (!bytes && bytes.error().code == Code::not_found) return std::nullopt;
  if (!bytes) return fail(bytes.error());
  auto record = controllers::decode_fields<Record>(Json::parse(*bytes, nullptr, false));
  // Whatever the record says, only a directory that was named for its data is ever erased.
  if (!record || record->data_id.empty() || !record->path.ends_with(record->data_id)) {
    return fail(Code::corrupt, "{} is damaged; the data is untouched", path.native());
  }
  if (record->path.starts_with('/') && record->home != root_) {
    const Path original = Path(record->home) / volume.ns / volume.name / record_file;
    KEELSON_LET(is_copy, is_present(original));
    if (is_copy) {
      return fail(Code::failed_precondition, "{} is a copy of {}, to which {} belongs",
                  path.native(), original.native(), record->path);
    }
  }
  const auto lengthen = [folder = directory(volume)](std::string& text) {
    if (!text.starts_with('/')) text = (folder / text).lexically_normal();
  };
  lengthen(record->path);
  std::ranges::for_each(record->kept, lengthen);
  return std::move(*record);
}

// Paths in the shelf are relative, so that a data directory can be moved or copied.
std::string Shelf::as_stored(const Key& volume, Record record) const {
  const auto shorten = [folder = directory(volume)](std::string& text) {
    // Data that was set aside stays in the folder of its former name.
    if (const Path path = text; path.parent_path().parent_path() == folder.parent_path()) {
      text = path.lexically_relative(folder);
    }
  };
  shorten(record.path);
  std::ranges::for_each(record.kept, shorten);
  return controllers::encode_fields(record).dump(2) + "\n";
}

Result<> Shelf::change(const Key& volume, absl::FunctionRef<Result<>(Record&)> edit) const {
  const Path folder = directory(volume);
  KEELSON_TRY(Files().make_directories(folder));
  const Descriptor lock(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!lock || ::flock(lock.get(), LOCK_EX) != 0) {
    return system_failure(errno, "lock", folder);
  }
  KEELSON_LET(stored, read(volume));
  Record record = stored.value_or(Record{});
  const std::string before = as_stored(volume, record);
  KEELSON_TRY(edit(record));
  const std::string after = as_stored(volume, record);
  return after == before ? Result<>() : Files().replace(folder / record_file, after);
}

Result<> Shelf::begin_anew(const Key& volume, const Volume::Spec& spec, Record& record) const {
  const std::string id = fmt::format("{:016x}", absl::Uniform<uint64_t>(absl::BitGen()));
  Path parent = spec.directory;
  if (parent.empty() && is_another_user(spec.user)) {
    parent = public_root_;
    KEELSON_TRY(Files().make_directories(parent));
    if (::chmod(parent.c_str(), enter_only) != 0) return system_failure(errno, "open up", parent);
  }
  // It is not made here, since it may be on a disk that has yet to be mounted.
  if (!parent.empty() && !Files().is_directory(parent)) {
    return fail(Code::failed_precondition, "the directory {} does not exist", parent.native());
  }
  const Path path = parent.empty() ? directory(volume) / id
                                   : parent / fmt::format("{}.{}.{}", volume.ns, volume.name, id);
  KEELSON_TRY(Files().make_directories(path));

  std::vector<std::string> kept = std::move(record.kept);
  std::erase_if(kept, [](const std::string& old) { return !is_present(old).value_or(true); });
  // An empty directory is not worth keeping, and `rmdir` takes no other.
  if (!record.path.empty() && ::rmdir(record.path.c_str()) != 0 && errno != ENOENT) {
    kept.push_back(record.path);
  }
  record = {.uid = record.uid,
            .labels = record.labels,
            .data_id = id,
            .path = path,
            .home = root_,
            .serial = record.serial + 1,
            .kept = std::move(kept)};
  return {};
}

Result<bool> is_present(const Path& path) {
  if (::access(path.c_str(), F_OK) == 0) return true;
  if (errno == ENOENT) return false;
  return system_failure(errno, "look for", path);
}

Result<> erase_tree(const Path& path) {
  std::string root = path;
  const std::array<char*, 2> roots{root.data(), nullptr};
  const std::unique_ptr<FTS, int (*)(FTS*)> walk(
      ::fts_open(roots.data(), FTS_PHYSICAL | FTS_XDEV | FTS_NOCHDIR, nullptr), ::fts_close);
  if (!walk) return system_failure(errno, "erase", path);
  while (const FTSENT* entry = ::fts_read(walk.get())) {
    if (entry->fts_info != FTS_D) {
      if (::remove(entry->fts_path) == 0 || errno == ENOENT) continue;
      return system_failure(errno, "erase", entry->fts_path);
    }
    if (entry->fts_level > FTS_ROOTLEVEL && is_mount_point(entry->fts_path)) {
      return fail(Code::failed_precondition, "cannot erase {}: unmount {} first", path.native(),
                  entry->fts_path);
    }
    // Programs leave read-only directories. If this fails, so does the removal, with the cause.
    if ((entry->fts_statp->st_mode & S_IRWXU) != S_IRWXU) {
      ::fchmodat(AT_FDCWD, entry->fts_path, S_IRWXU, AT_SYMLINK_NOFOLLOW);
    }
  }
  return Files().sync_directory(path.parent_path());
}

}  // namespace keelson::volume
