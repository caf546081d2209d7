#include "store/rocks_files.h"

#include <rocksdb/file_system.h>
#include <rocksdb/system_clock.h>

#include <array>

#include "store/disk.h"

namespace keelson::store {
namespace {

using rocksdb::FileOptions;
using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;
using rocksdb::Slice;

template <typename T>
IOStatus to_status(const Result<T>& result) {
  if (result) return IOStatus::OK();
  const Error& error = result.error();
  if (error.code == Code::disk_full) return IOStatus::NoSpace(error.message);
  if (error.code == Code::not_found) return IOStatus::PathNotFound(error.message);
  return IOStatus::IOError(error.message);
}

IOStatus read_slice(const FileReader& file, uint64_t offset, std::span<char> buffer, Slice& out) {
  const auto got = file.read_into(offset, buffer);
  out = Slice(buffer.data(), got.value_or(0));
  return to_status(got);
}

class RocksSequentialFile final : public rocksdb::FSSequentialFile {
 public:
  explicit RocksSequentialFile(std::unique_ptr<FileReader> file) : file_(std::move(file)) {}

  IOStatus Read(size_t size, const IOOptions&, Slice* out, char* buffer, IODebugContext*) override {
    IOStatus status = read_slice(*file_, offset_, {buffer, size}, *out);
    offset_ += out->size();
    return status;
  }
  IOStatus Skip(uint64_t size) override {
    offset_ += size;
    return IOStatus::OK();
  }

 private:
  std::unique_ptr<FileReader> file_;
  uint64_t offset_ = 0;
};

class RocksRandomFile final : public rocksdb::FSRandomAccessFile {
 public:
  explicit RocksRandomFile(std::unique_ptr<FileReader> file) : file_(std::move(file)) {}

  IOStatus Read(uint64_t offset, size_t size, const IOOptions&, Slice* out, char* buffer,
                IODebugContext*) const override {
    return read_slice(*file_, offset, {buffer, size}, *out);
  }

 private:
  std::unique_ptr<FileReader> file_;
};

class RocksWritableFile final : public rocksdb::FSWritableFile {
 public:
  RocksWritableFile(std::unique_ptr<FileWriter> file, std::shared_ptr<WriteGate> gate, bool is_log)
      : file_(std::move(file)), gate_(std::move(gate)), is_log_(is_log), end_(file_->size()) {}

  using FSWritableFile::Append;
  IOStatus Append(const Slice& data, const IOOptions&, IODebugContext*) override {
    const auto written = gate_->pass([&] { return file_->write(end_, data.ToStringView()); });
    if (written) end_ += data.size();
    return to_status(written);
  }

  IOStatus Sync(const IOOptions&, IODebugContext*) override {
    return to_status(gate_->pass([&] {
      if (is_log_ && end_ == file_->size() && end_ - synced_ < small_commit_bytes) write_ahead();
      synced_ = end_;
      return file_->sync();
    }));
  }

  IOStatus Flush(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }
  IOStatus Close(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }
  uint64_t GetFileSize(const IOOptions&, IODebugContext*) override { return end_; }

 private:
  // Past this size, writing a commit's blocks twice costs more than growing the file.
  static constexpr uint64_t small_commit_bytes = 16 << 10;
  // A multiple of RocksDB's 32 KiB log block, whose reader skips a block that goes on in zeros.
  static constexpr uint64_t ahead_bytes = 256 << 10;

  // A sync that overwrites blocks needs no journal commit, which halves its time. One page at a
  // time: a larger write makes a large folio, and each later sync would write all of it.
  void write_ahead() {
    static constexpr std::array<char, 4096> zeros{};
    const uint64_t goal = (end_ / ahead_bytes + 1) * ahead_bytes;
    while (file_->size() < goal) {
      // The commit itself is written, and needs none of this to succeed.
      if (!file_->append({zeros.data(), zeros.size() - file_->size() % zeros.size()})) return;
    }
  }

  std::unique_ptr<FileWriter> file_;
  std::shared_ptr<WriteGate> gate_;
  bool is_log_;
  uint64_t end_;
  uint64_t synced_ = 0;
};

// RocksDB appends to its manifest, and refuses to open if the last edit is torn. So each sync
// replaces the whole file instead.
class RocksManifest final : public rocksdb::FSWritableFile {
 public:
  RocksManifest(Files files, std::shared_ptr<WriteGate> gate, Path path)
      : files_(std::move(files)), gate_(std::move(gate)), path_(std::move(path)) {}

  using FSWritableFile::Append;
  IOStatus Append(const Slice& data, const IOOptions&, IODebugContext*) override {
    bytes_ += data.ToStringView();
    return IOStatus::OK();
  }

  IOStatus Sync(const IOOptions&, IODebugContext*) override {
    return to_status(gate_->pass([&]() -> Result<> {
      const Path next = path_.parent_path() / "NEXT-MANIFEST";  // One name, so crashes leave one.
      KEELSON_LET(file, files_.create(next));
      KEELSON_TRY(file->append(bytes_));
      KEELSON_TRY(file->sync());
      KEELSON_TRY(files_.rename(next, path_));
      return files_.sync_directory(path_.parent_path());
    }));
  }

  IOStatus Flush(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }
  IOStatus Close(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }
  uint64_t GetFileSize(const IOOptions&, IODebugContext*) override { return bytes_.size(); }

 private:
  Files files_;
  std::shared_ptr<WriteGate> gate_;
  Path path_;
  std::string bytes_;
};

class RocksDirectory final : public rocksdb::FSDirectory {
 public:
  RocksDirectory(Files files, std::shared_ptr<WriteGate> gate, Path path)
      : files_(std::move(files)), gate_(std::move(gate)), path_(std::move(path)) {}

  IOStatus Fsync(const IOOptions&, IODebugContext*) override {
    return to_status(gate_->pass([&] { return files_.sync_directory(path_); }));
  }
  IOStatus Close(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }

 private:
  Files files_;
  std::shared_ptr<WriteGate> gate_;
  Path path_;
};

class RocksFiles final : public rocksdb::FileSystem {
 public:
  using FileName = const std::string&;

  RocksFiles(Files files, std::shared_ptr<WriteGate> gate)
      : files_(std::move(files)), gate_(std::move(gate)) {}

  [[nodiscard]] const char* Name() const override { return "Keelson"; }

  IOStatus NewSequentialFile(FileName name, const FileOptions&,
                             std::unique_ptr<rocksdb::FSSequentialFile>* out,
                             IODebugContext*) override {
    auto file = files_.open(name);
    if (file) *out = std::make_unique<RocksSequentialFile>(std::move(*file));
    return to_status(file);
  }
  IOStatus NewRandomAccessFile(FileName name, const FileOptions&,
                               std::unique_ptr<rocksdb::FSRandomAccessFile>* out,
                               IODebugContext*) override {
    auto file = files_.open(name);
    if (file) *out = std::make_unique<RocksRandomFile>(std::move(*file));
    return to_status(file);
  }
  IOStatus NewWritableFile(FileName name, const FileOptions&,
                           std::unique_ptr<rocksdb::FSWritableFile>* out,
                           IODebugContext*) override {
    if (Path(name).filename().string().starts_with("MANIFEST-")) {
      *out = std::make_unique<RocksManifest>(files_, gate_, name);
      return IOStatus::OK();
    }
    return writable(name, gate_->pass([&] { return files_.create(name); }), *out);
  }
  IOStatus ReopenWritableFile(FileName name, const FileOptions&,
                              std::unique_ptr<rocksdb::FSWritableFile>* out,
                              IODebugContext*) override {
    return writable(name, gate_->pass([&] { return files_.update(name); }), *out);
  }
  IOStatus NewDirectory(FileName name, const IOOptions&, std::unique_ptr<rocksdb::FSDirectory>* out,
                        IODebugContext*) override {
    *out = std::make_unique<RocksDirectory>(files_, gate_, name);
    return IOStatus::OK();
  }

  IOStatus FileExists(FileName name, const IOOptions&, IODebugContext*) override {
    return files_.exists(name) ? IOStatus::OK() : IOStatus::NotFound();
  }
  IOStatus IsDirectory(FileName name, const IOOptions&, bool* out, IODebugContext*) override {
    if (out != nullptr) *out = files_.is_directory(name);
    return IOStatus::OK();
  }
  IOStatus GetChildren(FileName name, const IOOptions&, std::vector<std::string>* out,
                       IODebugContext*) override {
    return assign(files_.list(name), *out);
  }
  IOStatus GetFileSize(FileName name, const IOOptions&, uint64_t* out, IODebugContext*) override {
    return assign(files_.size(name), *out);
  }
  IOStatus GetFreeSpace(FileName name, const IOOptions&, uint64_t* out, IODebugContext*) override {
    return assign(files_.disk().free_bytes(name), *out);
  }
  IOStatus GetAbsolutePath(FileName name, const IOOptions&, std::string* out,
                           IODebugContext*) override {
    *out = name;  // Only for naming RocksDB's own text log, which is not kept.
    return IOStatus::OK();
  }

  IOStatus DeleteFile(FileName name, const IOOptions&, IODebugContext*) override {
    return to_status(gate_->pass([&] { return files_.disk().remove(name); }));
  }
  IOStatus DeleteDir(FileName name, const IOOptions& options, IODebugContext* debug) override {
    return DeleteFile(name, options, debug);
  }
  IOStatus CreateDir(FileName name, const IOOptions&, IODebugContext*) override {
    return to_status(gate_->pass([&] { return files_.make_directories(name); }));
  }
  IOStatus CreateDirIfMissing(FileName name, const IOOptions& options,
                              IODebugContext* debug) override {
    return CreateDir(name, options, debug);
  }
  IOStatus RenameFile(FileName from, FileName to, const IOOptions&, IODebugContext*) override {
    // RocksDB renames CURRENT to point at a manifest whose own name it has not synced.
    return to_status(gate_->pass([&]() -> Result<> {
      KEELSON_TRY(files_.sync_directory(Path(to).parent_path()));
      return files_.rename(from, to);
    }));
  }
  IOStatus LinkFile(FileName from, FileName to, const IOOptions&, IODebugContext*) override {
    // Where there are no hard links, this status makes RocksDB copy the file.
    return gate_->pass([&] { return files_.disk().link(from, to); }) ? IOStatus::OK()
                                                                     : IOStatus::NotSupported();
  }

  // The store holds the data directory's lock, and reopens while the failed instance still reads.
  IOStatus LockFile(FileName, const IOOptions&, rocksdb::FileLock** out, IODebugContext*) override {
    *out = &lock_;
    return IOStatus::OK();
  }
  IOStatus UnlockFile(rocksdb::FileLock*, const IOOptions&, IODebugContext*) override {
    return IOStatus::OK();
  }

  IOStatus GetFileModificationTime(FileName, const IOOptions&, uint64_t*,
                                   IODebugContext*) override {
    return IOStatus::NotSupported();
  }
  IOStatus GetTestDirectory(const IOOptions&, std::string*, IODebugContext*) override {
    return IOStatus::NotSupported();
  }

 private:
  template <typename T>
  static IOStatus assign(Result<T> result, T& out) {
    if (result) out = std::move(*result);
    return to_status(result);
  }

  IOStatus writable(FileName name, Result<std::unique_ptr<FileWriter>> file,
                    std::unique_ptr<rocksdb::FSWritableFile>& out) {
    if (file) {
      out = std::make_unique<RocksWritableFile>(std::move(*file), gate_, name.ends_with(".log"));
    }
    return to_status(file);
  }

  Files files_;
  std::shared_ptr<WriteGate> gate_;
  rocksdb::FileLock lock_;
};

// After a failed flush, RocksDB sleeps for a second, and closing the database would wait for that.
class RocksClock final : public rocksdb::SystemClockWrapper {
 public:
  explicit RocksClock(std::shared_ptr<WriteGate> gate)
      : SystemClockWrapper(SystemClock::Default()), gate_(std::move(gate)) {}

  [[nodiscard]] const char* Name() const override { return "KeelsonClock"; }
  void SleepForMicroseconds(int micros) override {
    constexpr int slice = 5000;
    for (; micros > 0 && gate_->is_open(); micros -= slice) {
      SystemClockWrapper::SleepForMicroseconds(std::min(micros, slice));
    }
  }

 private:
  std::shared_ptr<WriteGate> gate_;
};

// RocksDB 7.8 has no public way to make an environment with a clock of its own.
class RocksEnv final : public rocksdb::EnvWrapper {
 public:
  RocksEnv(Files files, const std::shared_ptr<WriteGate>& gate)
      : EnvWrapper(rocksdb::NewCompositeEnv(std::make_shared<RocksFiles>(std::move(files), gate))) {
    file_system_ = target()->GetFileSystem();
    system_clock_ = std::make_shared<RocksClock>(gate);
  }
};

}  // namespace

std::unique_ptr<rocksdb::Env> make_rocks_env(Files files, const std::shared_ptr<WriteGate>& gate) {
  return std::make_unique<RocksEnv>(std::move(files), gate);
}

}  // namespace keelson::store
