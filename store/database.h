// store/database.h: RocksDB, as the store uses it.
#pragma once
#include <absl/functional/function_ref.h>

#include <atomic>
#include <span>

#include "store/files.h"
#include "store/record.h"

namespace rocksdb {
class WriteBatch;
}  // namespace rocksdb

namespace keelson::store {

// Changes that are written whole or not at all.
class Writes {
 public:
  Writes();
  ~Writes();

  void put(std::string_view key, std::string_view value);
  void put(const Record& record);
  void put(const RunStart& run) { put(table_key(Table::runs, run.first.value), encode_run(run)); }
  void erase(std::string_view key);
  void clear();
  [[nodiscard]] bool empty() const;
  [[nodiscard]] size_t bytes() const;

 private:
  friend class Database;
  std::unique_ptr<rocksdb::WriteBatch> batch_;
  std::string scratch_;
};

struct DatabaseOptions {
  enum class Mode {
    create,
    write,
    read,     // Changes no file. Refuses a log with a hole in it.
    salvage,  // Changes no file, and reads past damage.
  };
  Files files;
  Path path;
  Mode mode = Mode::read;
  size_t cache_bytes = size_t{8} << 20;
  size_t write_buffer_bytes = size_t{16} << 20;
};

// Reads are callable from any thread; `write` and `load` are for one at a time.
class Database {
 public:
  [[nodiscard]] static Result<std::shared_ptr<Database>> open(const DatabaseOptions& options);
  struct Parts;
  explicit Database(std::unique_ptr<Parts> parts);
  ~Database();

  // Counts the changes written. The head mark keeps a copy.
  [[nodiscard]] uint64_t sequence() const;
  [[nodiscard]] uint64_t stored_bytes() const;  // In table files, and waiting to go there.
  // Returns once `writes` are synced. After an error, only `freeze` and reads may follow.
  [[nodiscard]] Result<> write(const Writes& writes);
  // A failure of RocksDB's own flushes and compactions, which counts as a failed write.
  [[nodiscard]] Result<> background_status() const;
  // Stops all changes to the files, for good, so that another instance may open them.
  void freeze();

  // Calls `visit` with each position's place in `positions`, and its record. `bytes` is roughly
  // their size, if known: a large read leaves the cache as it is.
  [[nodiscard]] Result<> read(std::span<const Position> positions,
                              absl::FunctionRef<void(size_t, const Record&)> visit,
                              size_t bytes = 0) const;
  // These two visit in order; the first until its visitor returns false. When salvaging they pass
  // over what cannot be read, and tell `damaged`.
  using OnDamage = absl::FunctionRef<void(const Error&)>;
  [[nodiscard]] Result<> scan_events(
      Revision from, absl::FunctionRef<bool(const Record&)> visit,
      OnDamage damaged = [](const Error&) {}) const;
  [[nodiscard]] Result<> scan_table(
      Table table, absl::FunctionRef<void(std::string_view name, std::string_view value)> visit,
      OnDamage damaged) const;

  // Rewrites the files that hold events below `floor`, to give back the space of erased ones.
  [[nodiscard]] Result<> reclaim(Revision floor, std::atomic<bool>& cancelled);
  [[nodiscard]] Result<> verify() const;

  // Writes records, in order, straight into table files. They are durable after `finish_load`.
  [[nodiscard]] Result<> load(const Record& record);
  [[nodiscard]] Result<> finish_load();

 private:
  std::unique_ptr<Parts> parts_;
};

}  // namespace keelson::store
