#include "store/archive/directory.h"

#include <algorithm>
#include <cctype>

#include "store/archive/archiver.h"

namespace keelson::archive {
namespace {

constexpr size_t segment_number_digits = 10;

bool is_segment_file(std::string_view name) {
  const auto is_digit = [](unsigned char letter) { return std::isdigit(letter) != 0; };
  if (name.starts_with('.')) name = name.substr(1, name.find(".partial-") - 1);
  if (name.size() <= segment_number_digits) return false;
  const std::string_view kind = name.substr(segment_number_digits);
  return (kind == ".log" || kind == ".snapshot") &&
         std::ranges::all_of(name.substr(0, segment_number_digits), is_digit);
}

std::vector<std::string> files_of(const Manifest& manifest) {
  std::vector<std::string> names;
  for (const Segment& segment : manifest.segments) {
    names.push_back(segment.log_name());
    if (segment.snapshot_bytes != 0) names.push_back(segment.snapshot_name());
  }
  return names;
}

Result<> prepare_new(const StoreOptions& store, const Path& path) {
  const Files& files = store.files;
  if (last_archive(files, store.directory) == path) {
    return fail(Code::unavailable,
                "the archive that this store wrote to {} is not there; mount it, or remove {} to "
                "start a new one",
                path.string(), marker_path(store.directory).string());
  }
  if (!files.is_directory(path.parent_path())) {
    return fail(Code::unavailable, "there is no directory {} to make the archive in",
                path.parent_path().string());
  }
  KEELSON_TRY(files.make_directories(path));
  KEELSON_LET(names, files.list(path));
  if (std::ranges::any_of(names, is_segment_file)) {
    return fail(Code::corrupt, "the archive in {} has lost its manifest; move it aside",
                path.string());
  }
  return {};
}

}  // namespace

Path marker_path(const Path& data_directory) { return data_directory / "archive-path"; }

Result<Directory> Directory::open(const Store& store, const Path& path) {
  const StoreOptions& options = store.options();
  const Files& files = options.files;
  if (!files.exists(path / manifest_name)) KEELSON_TRY(prepare_new(options, path));
  Directory directory(files, path);
  auto lock = files.lock(path / "lock");
  if (!lock && lock.error().code == Code::in_use) {
    return fail(Code::in_use, "another server is writing the archive in {}", path.string());
  }
  if (!lock) return fail(lock.error());
  directory.lock_ = std::move(*lock);
  KEELSON_TRY(directory.load(store.status().store_id));
  if (last_archive(files, options.directory) != path) {
    KEELSON_TRY(files.replace(marker_path(options.directory), path.string()));
  }
  return directory;
}

Result<> Directory::load(uint64_t store_id) {
  manifest_.store_id = store_id;
  if (files_.exists(path_ / manifest_name)) {
    KEELSON_LET(found, read_manifest(files_, path_ / manifest_name));
    if (found.store_id != store_id) {
      return fail(Code::permission_denied,
                  "the archive in {} belongs to store {:x}, and this is store {:x}; restore from "
                  "it, or name another directory",
                  path_.string(), found.store_id, store_id);
    }
    manifest_ = std::move(found);
    committed_ = encode(manifest_);
    // The rename that put it there may have been left unsynced, and files are about to go.
    KEELSON_TRY(files_.sync_directory(path_));
  }
  if (const auto spare = read_manifest(files_, path_ / spare_manifest_name)) {
    spare_files_ = files_of(*spare);
  }
  return drop_unfinished();
}

Result<> Directory::check_present() const {
  if (files_.read(path_ / manifest_name) == committed_ && is_log_whole()) return {};
  return fail(Code::unavailable, "the archive in {} has gone, or was changed from outside",
              path_.string());
}

bool Directory::is_log_whole() const {
  const Segment& segment = manifest_.segments.back();
  return files_.size(path_ / segment.log_name()).value_or(0) >= segment.log_bytes;
}

Result<> Directory::add(Segment segment) {
  KEELSON_TRY(sync_log());
  log_.reset();
  segment.number = manifest_.segments.empty() ? 1 : manifest_.segments.back().number + 1;
  manifest_.segments.push_back(segment);
  return {};
}

Result<> Directory::append(std::string_view records) {
  if (records.empty()) return {};
  Segment& segment = manifest_.segments.back();
  if (!log_) {
    const Path path = path_ / segment.log_name();
    KEELSON_LET(log, segment.log_bytes == 0 ? files_.create(path) : files_.update(path));
    KEELSON_TRY(files_.sync_directory(path_));
    log_ = std::move(log);
  }
  log_unsynced_ = true;
  KEELSON_TRY(log_->write(segment.log_bytes, records));
  segment.log_bytes += records.size();
  return {};
}

Result<> Directory::commit() {
  if (!manifest_.segments.empty()) {
    manifest_.highest = std::max(manifest_.highest, manifest_.segments.back().last);
  }
  std::string text = encode(manifest_);
  std::vector<std::string> listed = files_of(manifest_);
  KEELSON_TRY(sync_log());
  if (listed != spare_files_) {
    KEELSON_TRY(files_.replace(path_ / spare_manifest_name, text));
    spare_files_ = std::move(listed);
  }
  if (text != committed_) {
    KEELSON_TRY(files_.replace(path_ / manifest_name, text));
    committed_ = std::move(text);
  }
  return {};
}

Result<> Directory::remove_oldest(size_t segments) {
  if (segments == 0) return {};
  const auto end = manifest_.segments.begin() + static_cast<ptrdiff_t>(segments);
  const std::vector<std::string> names = files_of({.segments = {manifest_.segments.begin(), end}});
  manifest_.segments.erase(manifest_.segments.begin(), end);
  // On a full disk, even the shorter manifest fits only once the files have gone.
  auto committed = commit();
  if (!committed && committed.error().code != Code::disk_full) return committed;
  for (const std::string& name : names) KEELSON_TRY(files_.remove_all(path_ / name));
  return commit();
}

Result<> Directory::sync_log() {
  if (log_unsynced_) KEELSON_TRY(log_->sync());
  log_unsynced_ = false;
  return {};
}

Result<> Directory::drop_unfinished() {
  KEELSON_TRY(sync_log());
  log_.reset();
  manifest_.drop_unfinished();
  KEELSON_TRY(commit());
  KEELSON_LET(names, files_.list(path_));
  const std::vector<std::string> listed = files_of(manifest_);
  for (const std::string& name : names) {
    if (is_segment_file(name) && !std::ranges::binary_search(listed, name)) {
      KEELSON_TRY(files_.remove_all(path_ / name));
    }
  }
  return {};
}

}  // namespace keelson::archive
