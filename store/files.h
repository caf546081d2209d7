// store/files.h: the one file system under the store, and plain file operations on it.
//
// Everything that the store, its backups and its archive read or write goes through a `Files`, so
// that injected faults reach all of it. New files are 0600 and new directories 0700.
#pragma once
#include <absl/functional/function_ref.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "store/result.h"

namespace keelson {

using Path = std::filesystem::path;

// Callable from any thread.
class FileReader {
 public:
  virtual ~FileReader() = default;
  // Each reads less than was asked for only at the end of the file.
  [[nodiscard]] virtual Result<size_t> read_into(uint64_t offset, std::span<char> buffer) const = 0;
  [[nodiscard]] Result<std::string> read(uint64_t offset, size_t bytes) const;
  [[nodiscard]] virtual uint64_t size() const = 0;  // As it was when opened.
};

// For one thread at a time. Unbuffered; nothing is durable before `sync`.
class FileWriter {
 public:
  virtual ~FileWriter() = default;
  [[nodiscard]] virtual Result<> write(uint64_t offset, std::string_view bytes) = 0;
  // Writes after the highest byte written so far.
  [[nodiscard]] Result<> append(std::string_view bytes) { return write(size(), bytes); }
  // Grows the file to `bytes`, and takes the disk space for it.
  [[nodiscard]] virtual Result<> allocate(uint64_t bytes) = 0;
  [[nodiscard]] virtual Result<> sync() = 0;
  [[nodiscard]] virtual uint64_t size() const = 0;
};

// Excludes other holders, in this process too, until it is destroyed or the process dies.
class FileLock {
 public:
  virtual ~FileLock() = default;
};

class Disk;

// A cheap handle, callable from any thread. A missing file is `not_found`, a full disk `disk_full`.
// A new name, a rename or a removal is durable only after `sync_directory`.
class Files {
 public:
  Files();  // The machine's own file system.
  explicit Files(std::shared_ptr<Disk> disk) : disk_(std::move(disk)) {}

  [[nodiscard]] Result<std::unique_ptr<FileReader>> open(const Path& path) const;
  [[nodiscard]] Result<std::unique_ptr<FileWriter>> create(const Path& path) const;  // Empties it.
  [[nodiscard]] Result<std::unique_ptr<FileWriter>> update(const Path& path) const;  // Keeps it.
  [[nodiscard]] Result<std::string> read(const Path& path) const;
  // Gives `path` these bytes, durably, whole or not at all.
  [[nodiscard]] Result<> replace(const Path& path, std::string_view bytes) const;
  // The same for what `fill` writes. It goes to `path` + ".partial" first.
  [[nodiscard]] Result<> replace(const Path& path,
                                 absl::FunctionRef<Result<>(FileWriter&)> fill) const;

  [[nodiscard]] bool exists(const Path& path) const;
  [[nodiscard]] bool is_directory(const Path& path) const;
  [[nodiscard]] Result<uint64_t> size(const Path& path) const;
  [[nodiscard]] Result<std::vector<std::string>> list(const Path& directory) const;  // Sorted.

  // Makes the directory and its missing parents, durably.
  [[nodiscard]] Result<> make_directories(const Path& directory) const;
  [[nodiscard]] Result<> sync_directory(const Path& directory) const;
  [[nodiscard]] Result<> rename(const Path& from, const Path& to) const;
  // Swaps two existing names in one step.
  [[nodiscard]] Result<> exchange(const Path& one, const Path& other) const;
  // Removes a file, or a directory with all that it holds. A missing one is not an error.
  [[nodiscard]] Result<> remove_all(const Path& path) const;
  // Creates the file if need be. `in_use` if it is held.
  [[nodiscard]] Result<std::unique_ptr<FileLock>> lock(const Path& path) const;

  [[nodiscard]] Disk& disk() const { return *disk_; }

 private:
  std::shared_ptr<Disk> disk_;
};

}  // namespace keelson
