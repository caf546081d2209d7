// store/disk.h: the primitives that `Files` stands on. Implement them to inject faults.
#pragma once
#include "store/files.h"

namespace keelson {

// Callable from any thread. Each call is one system call, or nearly, and means what it does in
// `Files`.
class Disk {
 public:
  struct Info {
    bool is_directory = false;
    uint64_t size = 0;
  };

  virtual ~Disk() = default;
  [[nodiscard]] virtual Result<std::unique_ptr<FileReader>> open(const Path& path) = 0;
  [[nodiscard]] virtual Result<Info> info(const Path& path) = 0;
  [[nodiscard]] virtual Result<std::vector<std::string>> list(const Path& directory) = 0;
  [[nodiscard]] virtual Result<uint64_t> free_bytes(const Path& directory) = 0;
  [[nodiscard]] virtual Result<std::unique_ptr<FileLock>> lock(const Path& path) = 0;

  // These three fail with `already_exists` if the new name is taken.
  [[nodiscard]] virtual Result<std::unique_ptr<FileWriter>> create(const Path& path) = 0;
  [[nodiscard]] virtual Result<> make_directory(const Path& path) = 0;
  [[nodiscard]] virtual Result<> link(const Path& from, const Path& to) = 0;

  [[nodiscard]] virtual Result<std::unique_ptr<FileWriter>> update(const Path& path) = 0;
  [[nodiscard]] virtual Result<> rename(const Path& from, const Path& to) = 0;
  [[nodiscard]] virtual Result<> exchange(const Path& one, const Path& other) = 0;
  // A file, a symbolic link or an empty directory. `failed_precondition` for any other directory.
  [[nodiscard]] virtual Result<> remove(const Path& path) = 0;
  [[nodiscard]] virtual Result<> sync_directory(const Path& directory) = 0;
};

[[nodiscard]] std::shared_ptr<Disk> system_disk();

// The error for a system call that failed with `number`: "cannot ACTION PATH: REASON".
[[nodiscard]] tl::unexpected<Error> system_failure(int number, std::string_view action,
                                                   const Path& path);

}  // namespace keelson
