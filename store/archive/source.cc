#include "store/archive/source.h"

#include "store/archive/archiver.h"
#include "store/archive/manifest.h"
#include "store/backup/etcd_directory.h"
#include "store/backup/snapshot.h"

namespace keelson {
namespace {

class HeldImage final : public Image {
 public:
  HeldImage(HeldStore held, std::unique_ptr<Image> image)
      : held_(std::move(held)), image_(std::move(image)) {}

  [[nodiscard]] const ImageInfo& info() const override { return image_->info(); }
  [[nodiscard]] Result<> scan(EntryVisitor visit) const override { return image_->scan(visit); }

 private:
  HeldStore held_;
  std::unique_ptr<Image> image_;
};

bool is_same_file(const Path& one, const Path& other) {
  std::error_code missing;
  return std::filesystem::equivalent(one, other, missing);
}

Path own_directory(const Files& files, const Path& path) {
  return files.is_directory(store_path(path)) ? store_path(path) : path;
}

Result<std::unique_ptr<FileLock>> lock_owner(const Files& files, const Path& store) {
  const Path data_directory = store / "..";
  if (!is_same_file(store_path(data_directory), store)) return nullptr;  // No server would open it.
  auto lock = lock_directory(files, data_directory);
  if (lock) return lock;
  if (lock.error().code != Code::in_use) return nullptr;  // A copy that is read-only.
  return fail(Code::in_use,
              "a server is running on {}; stop it, or work on a file from `keelson backup`",
              store.string());
}

Result<std::unique_ptr<Image>> image_of_held(HeldStore held) {
  KEELSON_LET(image, image_of(*held.store));
  return std::make_unique<HeldImage>(std::move(held), std::move(image));
}

Result<> check_options(const Source& source, SourceKind kind) {
  if (source.at && kind != SourceKind::archive) {
    return fail(Code::invalid_argument,
                "only an archive can be restored to a revision or a time, and {} is not one",
                source.path.string());
  }
  if (source.salvage && kind != SourceKind::archive && kind != SourceKind::store) {
    return fail(Code::invalid_argument,
                "only a Keelson directory or archive can be salvaged, and {} is neither",
                source.path.string());
  }
  return {};
}

Revision highest_archived(const Files& files, const Path& data_directory) {
  const auto path = last_archive(files, data_directory);
  if (!path) return {};
  const auto manifest = archive::read_manifest(files, *path / archive::manifest_name);
  return manifest ? manifest->highest : Revision();
}

}  // namespace

Result<SourceKind> kind_of(const Files& files, const Path& path) {
  if (!files.exists(path)) return fail(Code::not_found, "there is no {}", path.string());
  if (std::error_code ignored; is_other(std::filesystem::status(path, ignored))) {
    return fail(Code::invalid_argument, "{} is a pipe or a device; save the backup to a file first",
                path.string());
  }
  if (!files.is_directory(path)) return SourceKind::snapshot;
  const Path store = store_path(path);
  if (files.is_directory(store) && last_written(path / "member") > last_written(store)) {
    return fail(Code::failed_precondition,
                "{0} holds etcd's data, written later than the Keelson store beside it. For "
                "Keelson's, name {1}; for etcd's, move {1} out of the directory",
                path.string(), store.string());
  }
  if (files.is_directory(store)) return SourceKind::store;
  if (is_archive(files, path)) return SourceKind::archive;
  if (is_etcd_directory(files, path)) return SourceKind::etcd_directory;
  return SourceKind::store;
}

Result<HeldStore> hold_store(const Files& files, const Path& path, bool salvage) {
  const Path own = own_directory(files, path);
  KEELSON_LET(lock, lock_owner(files, own));
  KEELSON_LET(store, inspect_store({own, salvage, files}));
  return HeldStore{std::move(lock), std::move(store)};
}

Result<std::unique_ptr<Image>> open_source(const Source& source, const Files& files,
                                           const Progress& progress) {
  KEELSON_LET(kind, kind_of(files, source.path));
  KEELSON_TRY(check_options(source, kind));
  switch (kind) {
    case SourceKind::snapshot:
      return open_snapshot(source.path, {source.has_hash, files, progress});
    case SourceKind::archive:
      return open_archive(source.path, {source.at, source.salvage, files, progress});
    case SourceKind::etcd_directory:
      return open_etcd_directory(files, source.path);
    case SourceKind::store:
      break;
  }
  return hold_store(files, source.path, source.salvage).and_then(image_of_held);
}

Result<RestoreReport> restore_from(const Source& source, RestoreOptions options) {
  const Files& files = options.files;
  options.above = std::max(options.above, highest_archived(files, options.directory));
  const Path own = store_path(options.directory);
  const auto open = [&]() -> Result<std::unique_ptr<Image>> {
    if (!is_same_file(own_directory(files, source.path), own)) {
      return open_source(source, files, options.progress);
    }
    KEELSON_LET(kind, kind_of(files, source.path));
    KEELSON_TRY(check_options(source, kind));
    KEELSON_LET(store, inspect_store({own, source.salvage, files}));
    return image_of_held({.store = std::move(store)});  // `restore` holds the lock.
  };
  return restore(open, options);
}

Result<Verified> verify(const Source& source, const Files& files, const Progress& progress) {
  KEELSON_LET(kind, kind_of(files, source.path));
  Verified verified{.kind = kind};
  if (kind == SourceKind::store) {
    KEELSON_LET(held, hold_store(files, source.path));
    KEELSON_TRY(held.store->verify());
    KEELSON_LET(image, image_of(*held.store));
    verified.latest = image->info();
    return verified;
  }
  if (kind == SourceKind::archive) {
    KEELSON_LET(timelines, verify_archive(files, source.path, progress));
    verified.timelines = std::move(timelines);
  }
  KEELSON_LET(image, open_source(source, files, progress));
  verified.latest = image->info();
  return verified;
}

}  // namespace keelson
