#include "controllers/testkit/scratch_store.h"

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "store/backup/backup.h"
#include "store/backup/restore.h"
#include "store/faults/fault_files.h"

namespace keelson::controllers {

Result<std::unique_ptr<ScratchStore>> ScratchStore::open(resource::RegistryOptions options) {
  std::error_code error;
  std::string name = std::filesystem::temp_directory_path(error) / "keelson-testbed-XXXXXX";
  if (error || mkdtemp(name.data()) == nullptr) {
    return fail(Code::io, "cannot make a temporary directory: {}",
                error ? error.message() : std::strerror(errno));
  }
  std::unique_ptr<ScratchStore> scratch(new ScratchStore(name, std::move(options)));
  KEELSON_TRY(scratch->open_layers());
  return scratch;
}

ScratchStore::ScratchStore(Path directory, resource::RegistryOptions options)
    : directory_(std::move(directory)),
      files_(make_fault_files(directory_, /*seed=*/1)->files()),
      options_(std::move(options)) {}

ScratchStore::~ScratchStore() {
  close_layers();
  std::error_code ignored;
  std::filesystem::remove_all(directory_, ignored);
}

Result<> ScratchStore::open_layers() {
  // Small, since a test may open hundreds.
  KEELSON_LET(store, open_store({.directory = directory_ / "data",
                                 .write_buffer_bytes = size_t{1} << 20,
                                 .reserve_bytes = 0,
                                 .files = files_}));
  store_ = std::move(store);
  hub_ = make_watch_hub(*store_);
  kv_ = make_embedded_kv(*store_, *hub_);
  KEELSON_LET(registry, resource::Registry::open(*kv_, options_));
  registry_ = std::move(registry);
  client_ = registry_->client();
  forwarder_.forward_to(client_.get());
  return {};
}

void ScratchStore::close_layers() {
  client_.reset();
  registry_.reset();
  kv_.reset();
  hub_.reset();
  store_.reset();
}

Path ScratchStore::backup_path(int backup) const {
  return directory_ / fmt::format("backup-{}", backup);
}

Result<int> ScratchStore::backup() {
  KEELSON_LET(image, image_of(*store_));
  KEELSON_TRY(save_image(files_, backup_path(++backups_), *image));
  return backups_;
}

Result<> ScratchStore::restore(int backup) {
  close_layers();
  const auto restored =
      keelson::restore([&] { return open_snapshot(backup_path(backup)); },
                       {.directory = directory_ / "data", .replace = true, .files = files_});
  // After a failure too, so that the client stays usable.
  KEELSON_TRY(open_layers());
  KEELSON_TRY(restored);
  return {};
}

}  // namespace keelson::controllers
