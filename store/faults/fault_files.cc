#include "store/faults/fault_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <condition_variable>
#include <mutex>

#include "store/disk.h"
#include "store/faults/unsynced_data.h"
#include "store/faults/unsynced_names.h"

namespace keelson {
namespace faults {
namespace {

constexpr uint64_t endless = UINT64_MAX / 2;

// Absolute, and ending in a slash.
std::string directory_name(const Path& path) { return (absolute(path) / "").lexically_normal(); }

class FaultDisk final : public FaultFiles,
                        public Disk,
                        public std::enable_shared_from_this<FaultDisk> {
 public:
  FaultDisk(const Path& root, uint64_t seed)
      : root_(directory_name(root)),
        trash_(fmt::format("{}.removed-{:x}", root_.substr(0, root_.size() - 1),
                           std::random_device()())),
        names_(trash_),
        random_(seed) {
    create_directories(trash_);
  }
  ~FaultDisk() override { std::ignore = Files(real_).remove_all(trash_); }

  Files files() override { return Files(shared_from_this()); }

  void cut_power_after(uint64_t operations) override {
    const Lock lock(mutex_);
    cut_at_ = operations_ + operations;
    syncs_released_.notify_all();
  }
  [[nodiscard]] bool has_power() const override {
    const Lock lock(mutex_);
    return operations_ < cut_at_;
  }
  [[nodiscard]] uint64_t operations() const override {
    const Lock lock(mutex_);
    return operations_;
  }

  Result<> restore_power() override {
    KEELSON_TRY(lose_unsynced());
    const Lock lock(mutex_);
    cut_at_ = endless;
    return real_->make_directory(trash_);
  }

  Result<> lose_unsynced() override {
    const Lock lock(mutex_);
    cut_at_ = operations_;
    // In the order of their first writes, since inode numbers would not replay from the seed.
    std::map<uint64_t, UnsyncedData*> in_order;
    for (auto& [inode, file] : dirty_) in_order[file.since] = &file.data;
    for (const auto& [since, data] : in_order) KEELSON_TRY(data->lose_some(random_));
    dirty_.clear();
    KEELSON_TRY(names_.lose_some(random_));
    return Files(real_).remove_all(trash_);
  }

  void fail_syncs(int count, std::string name) override {
    const Lock lock(mutex_);
    failing_syncs_ = count;
    failing_name_ = std::move(name);
  }
  void hold_syncs(bool held) override {
    const Lock lock(mutex_);
    syncs_held_ = held;
    syncs_released_.notify_all();
  }
  [[nodiscard]] int waiting_syncs() const override {
    const Lock lock(mutex_);
    return waiting_syncs_;
  }
  void set_free_bytes(uint64_t bytes) override {
    const Lock lock(mutex_);
    free_bytes_ = std::min(bytes, endless);
  }

  Result<std::unique_ptr<FileReader>> open(const Path& path) override {
    const Lock lock(mutex_);
    return real_->open(path);
  }
  Result<Info> info(const Path& path) override {
    const Lock lock(mutex_);
    return real_->info(path);
  }
  Result<std::vector<std::string>> list(const Path& directory) override {
    const Lock lock(mutex_);
    return real_->list(directory);
  }
  Result<uint64_t> free_bytes(const Path& directory) override {
    if (is_outside(directory)) return real_->free_bytes(directory);
    const Lock lock(mutex_);
    return free_bytes_;
  }
  Result<std::unique_ptr<FileLock>> lock(const Path& path) override { return real_->lock(path); }

  Result<std::unique_ptr<FileWriter>> create(const Path& path) override {
    if (is_outside(path)) return real_->create(path);
    KEELSON_LET(lock, begin("create", path));
    KEELSON_LET(file, real_->create(path));
    KEELSON_TRY(names_.note_created(path));
    return wrap(std::move(file), path);
  }
  Result<std::unique_ptr<FileWriter>> update(const Path& path) override {
    if (is_outside(path)) return real_->update(path);
    const Lock lock(mutex_);
    KEELSON_LET(file, real_->update(path));
    return wrap(std::move(file), path);
  }
  Result<> make_directory(const Path& path) override {
    if (is_outside(path)) return real_->make_directory(path);
    KEELSON_LET(lock, begin("make directory", path));
    KEELSON_TRY(real_->make_directory(path));
    return names_.note_created(path.has_filename() ? path : path.parent_path());
  }
  Result<> link(const Path& from, const Path& to) override {
    if (is_outside(to)) return real_->link(from, to);
    KEELSON_LET(lock, begin("link", to));
    KEELSON_TRY(real_->link(from, to));
    return names_.note_created(to);
  }
  Result<> rename(const Path& from, const Path& to) override {
    if (is_outside(to)) return real_->rename(from, to);
    KEELSON_LET(lock, begin("rename", from));
    return freeing(to, [&] { return names_.rename(from, to); });
  }
  Result<> exchange(const Path& one, const Path& other) override {
    if (is_outside(other)) return real_->exchange(one, other);
    KEELSON_LET(lock, begin("swap", one));
    return names_.exchange(one, other);
  }
  Result<> remove(const Path& path) override {
    if (is_outside(path)) return real_->remove(path);
    KEELSON_LET(lock, begin("remove", path));
    return freeing(path, [&] { return names_.remove(path); });
  }
  Result<> sync_directory(const Path& directory) override {
    if (is_outside(directory)) {
      const Lock lock(mutex_);
      return names_.sync(directory);  // It may hold the root.
    }
    KEELSON_LET(lock, begin_sync(directory));
    return names_.sync(directory);
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct DirtyFile {
    UnsyncedData data;
    uint64_t since = 0;
  };

  class Writer final : public FileWriter {
   public:
    Writer(std::shared_ptr<FaultDisk> disk, std::unique_ptr<FileWriter> real, Path path,
           Descriptor file, uint64_t inode)
        : disk_(std::move(disk)),
          real_(std::move(real)),
          path_(std::move(path)),
          file_(std::move(file)),
          inode_(inode) {}

    // Like a real disk, a full one takes the part that fits.
    Result<> write(uint64_t offset, std::string_view bytes) override {
      KEELSON_LET(lock, disk_->begin("write", path_));
      const uint64_t end = std::min(offset + bytes.size(), size() + disk_->free_bytes_);
      if (end > offset) {
        disk_->free_bytes_ -= std::max(end, size()) - size();
        unsynced().note_write(offset, end - offset);
        KEELSON_TRY(real_->write(offset, bytes.substr(0, end - offset)));
      }
      return end < offset + bytes.size() ? system_failure(ENOSPC, "write", path_) : Result<>();
    }

    Result<> allocate(uint64_t bytes) override {
      KEELSON_LET(lock, disk_->begin("allocate", path_));
      const uint64_t growth = std::max(bytes, size()) - size();
      if (growth > disk_->free_bytes_) return system_failure(ENOSPC, "allocate", path_);
      disk_->free_bytes_ -= growth;
      unsynced();
      return real_->allocate(bytes);
    }

    Result<> sync() override {
      KEELSON_LET(lock, disk_->begin_sync(path_));
      disk_->dirty_.erase(inode_);
      return {};
    }

    [[nodiscard]] uint64_t size() const override { return real_->size(); }

   private:
    UnsyncedData& unsynced() {
      auto dirty = disk_->dirty_.find(inode_);
      if (dirty == disk_->dirty_.end()) {
        UnsyncedData data(Descriptor(::fcntl(file_.get(), F_DUPFD_CLOEXEC, 0)));
        dirty = disk_->dirty_.emplace(inode_, DirtyFile{std::move(data), disk_->operations_}).first;
      }
      return dirty->second.data;
    }

    std::shared_ptr<FaultDisk> disk_;
    std::unique_ptr<FileWriter> real_;
    Path path_;
    Descriptor file_;
    uint64_t inode_;
  };

  [[nodiscard]] bool is_outside(const Path& path) const {
    return !directory_name(path).starts_with(root_);
  }

  // Counts one change, and holds the lock for it.
  Result<Lock> begin(std::string_view action, const Path& path) {
    Lock lock(mutex_);
    if (operations_ >= cut_at_) return system_failure(EIO, action, path);
    ++operations_;
    return lock;
  }

  Result<Lock> begin_sync(const Path& path) {
    {
      Lock lock(mutex_);
      ++waiting_syncs_;
      syncs_released_.wait(lock, [&] { return !syncs_held_ || operations_ >= cut_at_; });
      --waiting_syncs_;
    }
    auto lock = begin("sync", path);
    if (!lock || failing_syncs_ <= 0 || path.string().find(failing_name_) == std::string::npos) {
      return lock;
    }
    --failing_syncs_;
    return system_failure(EIO, "sync", path);
  }

  Result<> freeing(const Path& path, absl::FunctionRef<Result<>()> change) {
    const Info before = real_->info(path).value_or(Info{});
    KEELSON_TRY(change());
    if (!before.is_directory) free_bytes_ += before.size;
    return {};
  }

  Result<std::unique_ptr<FileWriter>> wrap(std::unique_ptr<FileWriter> real, const Path& path) {
    Descriptor file(::open(path.c_str(), O_RDWR | O_CLOEXEC));
    struct stat info{};
    if (!file || ::fstat(file.get(), &info) < 0) return system_failure(errno, "open", path);
    return std::make_unique<Writer>(shared_from_this(), std::move(real), path, std::move(file),
                                    info.st_ino);
  }

  const std::shared_ptr<Disk> real_ = system_disk();
  const std::string root_;
  const Path trash_;

  mutable std::mutex mutex_;  // Guards all below.
  UnsyncedNames names_;
  std::map<uint64_t, DirtyFile> dirty_;  // By inode.
  std::mt19937_64 random_;
  uint64_t operations_ = 0;
  uint64_t cut_at_ = endless;
  uint64_t free_bytes_ = endless;
  int failing_syncs_ = 0;
  std::string failing_name_;
  bool syncs_held_ = false;
  int waiting_syncs_ = 0;
  std::condition_variable syncs_released_;
};

}  // namespace
}  // namespace faults

std::shared_ptr<FaultFiles> make_fault_files(const Path& root, uint64_t seed) {
  return std::make_shared<faults::FaultDisk>(root, seed);
}

Result<> flip_bit(const Path& path, uint64_t offset, int bit) {
  const Files files;
  KEELSON_LET(reader, files.open(path));
  KEELSON_LET(byte, reader->read(offset, 1));
  if (byte.empty()) return fail(Code::invalid_argument, "{} has no byte {}", path.string(), offset);
  byte[0] = static_cast<char>(byte[0] ^ (1 << bit));
  KEELSON_LET(writer, files.update(path));
  return writer->write(offset, byte);
}

}  // namespace keelson
