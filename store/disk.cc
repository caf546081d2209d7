#include "store/disk.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <cstdio>

#include "store/descriptor.h"

namespace keelson {
namespace {

Result<> checked(int returned, std::string_view action, const Path& path) {
  if (returned < 0) return system_failure(errno, action, path);
  return {};
}

Result<Descriptor> open_descriptor(const Path& path, int flags) {
  Descriptor file(TEMP_FAILURE_RETRY(::open(path.c_str(), flags | O_CLOEXEC, 0600)));
  KEELSON_TRY(checked(file.get(), (flags & O_CREAT) != 0 ? "create" : "open", path));
  return file;
}

class SystemFile final : public FileReader, public FileWriter {
 public:
  SystemFile(Descriptor file, Path path, uint64_t size)
      : file_(std::move(file)), path_(std::move(path)), size_(size) {}

  static Result<std::unique_ptr<SystemFile>> open(const Path& path, int flags) {
    KEELSON_LET(file, open_descriptor(path, flags));
    struct stat info{};
    KEELSON_TRY(checked(::fstat(file.get(), &info), "examine", path));
    return std::make_unique<SystemFile>(std::move(file), path, info.st_size);
  }

  [[nodiscard]] Result<size_t> read_into(uint64_t offset, std::span<char> buffer) const override {
    size_t done = 0;
    while (done < buffer.size()) {
      const ssize_t got =
          TEMP_FAILURE_RETRY(::pread(file_.get(), buffer.data() + done, buffer.size() - done,
                                     static_cast<off_t>(offset + done)));
      if (got < 0) return system_failure(errno, "read", path_);
      if (got == 0) break;
      done += static_cast<size_t>(got);
    }
    return done;
  }

  Result<> write(uint64_t offset, std::string_view bytes) override {
    while (!bytes.empty()) {
      const ssize_t put = TEMP_FAILURE_RETRY(
          ::pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset)));
      if (put < 0) return system_failure(errno, "write", path_);
      bytes.remove_prefix(static_cast<size_t>(put));
      offset += static_cast<size_t>(put);
      size_ = std::max(size_, offset);
    }
    start_writeback();
    return {};
  }

  Result<> allocate(uint64_t bytes) override {
    if (const int error = ::posix_fallocate(file_.get(), 0, static_cast<off_t>(bytes))) {
      return system_failure(error, "allocate", path_);
    }
    size_ = std::max(size_, bytes);
    return {};
  }

  Result<> sync() override {
    written_back_ = size_;
    return checked(::fdatasync(file_.get()), "sync", path_);
  }
  [[nodiscard]] uint64_t size() const override { return size_; }

 private:
  // A large file that reached the disk all at once, at its sync, would hold up the log's syncs.
  // This only starts the writing; the sync reports any failure.
  void start_writeback() {
    constexpr uint64_t step_bytes = 512 << 10;
    if (size_ - written_back_ < step_bytes) return;
    ::sync_file_range(file_.get(), static_cast<off_t>(written_back_),
                      static_cast<off_t>(size_ - written_back_), SYNC_FILE_RANGE_WRITE);
    written_back_ = size_;
  }

  Descriptor file_;
  Path path_;
  uint64_t size_;
  uint64_t written_back_ = size_;
};

class SystemLock final : public FileLock {
 public:
  explicit SystemLock(Descriptor file) : file_(std::move(file)) {}
  // Closing is not enough: a child between fork and exec shares the lock.
  ~SystemLock() override { ::flock(file_.get(), LOCK_UN); }

 private:
  Descriptor file_;
};

class SystemDisk final : public Disk {
 public:
  Result<std::unique_ptr<FileReader>> open(const Path& path) override {
    return SystemFile::open(path, O_RDONLY);
  }
  Result<std::unique_ptr<FileWriter>> create(const Path& path) override {
    return SystemFile::open(path, O_WRONLY | O_CREAT | O_EXCL);
  }
  Result<std::unique_ptr<FileWriter>> update(const Path& path) override {
    return SystemFile::open(path, O_WRONLY);
  }

  Result<Info> info(const Path& path) override {
    struct stat found{};
    KEELSON_TRY(checked(::stat(path.c_str(), &found), "examine", path));
    return Info{S_ISDIR(found.st_mode), static_cast<uint64_t>(found.st_size)};
  }

  Result<std::vector<std::string>> list(const Path& directory) override {
    std::vector<std::string> names;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(directory, error), end; !error && entry != end;
         entry.increment(error)) {
      names.push_back(entry->path().filename());
    }
    if (error) return system_failure(error.value(), "list", directory);
    std::ranges::sort(names);
    return names;
  }

  Result<uint64_t> free_bytes(const Path& directory) override {
    struct statvfs found{};
    KEELSON_TRY(checked(::statvfs(directory.c_str(), &found), "examine", directory));
    return uint64_t{::geteuid() == 0 ? found.f_bfree : found.f_bavail} * found.f_frsize;
  }

  Result<std::unique_ptr<FileLock>> lock(const Path& path) override {
    // NFS locks only what is open for writing, and a read-only copy cannot be opened so.
    auto opened = open_descriptor(path, O_RDWR | O_CREAT);
    if (!opened) opened = open_descriptor(path, O_RDONLY | O_CREAT);
    KEELSON_LET(file, std::move(opened));
    KEELSON_TRY(checked(::flock(file.get(), LOCK_EX | LOCK_NB), "lock", path));
    return std::make_unique<SystemLock>(std::move(file));
  }

  Result<> make_directory(const Path& path) override {
    return checked(::mkdir(path.c_str(), 0700), "make directory", path);
  }
  Result<> link(const Path& from, const Path& to) override {
    return checked(::link(from.c_str(), to.c_str()), "link", to);
  }
  Result<> rename(const Path& from, const Path& to) override {
    return checked(::rename(from.c_str(), to.c_str()), "rename", from);
  }
  Result<> exchange(const Path& one, const Path& other) override {
    return checked(::renameat2(AT_FDCWD, one.c_str(), AT_FDCWD, other.c_str(), RENAME_EXCHANGE),
                   "swap", one);
  }
  Result<> remove(const Path& path) override {
    return checked(::remove(path.c_str()), "remove", path);
  }
  Result<> sync_directory(const Path& directory) override {
    KEELSON_LET(file, open_descriptor(directory, O_RDONLY | O_DIRECTORY));
    return checked(::fsync(file.get()), "sync", directory);
  }
};

Code code_of_errno(int number) {
  switch (number) {
    case ENOENT:
      return Code::not_found;
    case EEXIST:
      return Code::already_exists;
    case ENOTEMPTY:
      return Code::failed_precondition;
    case EWOULDBLOCK:
      return Code::in_use;
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
      return Code::disk_full;
    default:
      return Code::io;
  }
}

}  // namespace

std::shared_ptr<Disk> system_disk() { return std::make_shared<SystemDisk>(); }

tl::unexpected<Error> system_failure(int number, std::string_view action, const Path& path) {
  return fail(code_of_errno(number), "cannot {} {}: {}", action, path.string(),
              std::generic_category().message(number));
}

}  // namespace keelson
