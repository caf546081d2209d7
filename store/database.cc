#include "store/database.h"

#include <rocksdb/db.h>
#include <rocksdb/listener.h>
#include <rocksdb/sst_file_writer.h>
#include <rocksdb/wal_filter.h>

#include <array>
#include <mutex>

#include "store/rocks_files.h"
#include "store/rocks_options.h"

namespace keelson::store {
namespace {

// RocksDB skips the rest of a log block after a zeroed header, and says nothing.
class HoleFinder final : public rocksdb::WalFilter {
 public:
  [[nodiscard]] const char* Name() const override { return "HoleFinder"; }

  WalProcessingOption LogRecordFound(unsigned long long, const std::string& log,
                                     const rocksdb::WriteBatch& batch, rocksdb::WriteBatch*,
                                     bool*) override {
    uint64_t sequence = 0;  // A batch starts with it, little-endian.
    for (size_t i = sizeof sequence; i-- > 0;) {
      sequence = sequence << 8U | static_cast<uint8_t>(batch.Data()[i]);
    }
    if (next_ != 0 && sequence > next_) hole_ = log;
    next_ = sequence + batch.Count();
    return WalProcessingOption::kContinueProcessing;
  }

  [[nodiscard]] const std::string& log_with_hole() const { return hole_; }

 private:
  uint64_t next_ = 0;
  std::string hole_;
};

// RocksDB's own recovery from an error can abort the process, so the store reopens instead.
class FailureListener final : public rocksdb::EventListener {
 public:
  void OnBackgroundError(rocksdb::BackgroundErrorReason, rocksdb::Status* status) override {
    const std::lock_guard lock(mutex_);
    if (status_) status_ = from_status(*status);
  }
  void OnErrorRecoveryBegin(rocksdb::BackgroundErrorReason, rocksdb::Status,
                            bool* auto_recovery) override {
    *auto_recovery = false;
  }
  [[nodiscard]] Result<> status() const {
    const std::lock_guard lock(mutex_);
    return status_;
  }

 private:
  mutable std::mutex mutex_;
  Result<> status_;
};

// Iterates over one table, without filling the cache.
class TableCursor {
 public:
  TableCursor(rocksdb::DB& db, Table table)
      : end_(1, static_cast<char>(static_cast<char>(table) + 1)), bound_(end_) {
    rocksdb::ReadOptions options;
    options.fill_cache = false;
    options.iterate_upper_bound = &bound_;
    iterator_.reset(db.NewIterator(options));
  }
  rocksdb::Iterator* operator->() const { return iterator_.get(); }

 private:
  std::string end_;
  rocksdb::Slice bound_;
  std::unique_ptr<rocksdb::Iterator> iterator_;
};

// The first revision after `damaged` at which reading works again.
std::optional<Revision> readable_after(rocksdb::DB& db, Revision damaged) {
  const auto readable = [&](int64_t revision) {
    const TableCursor cursor(db, Table::events);
    cursor->Seek(event_key({{revision}}));
    return cursor->status().ok();
  };
  int64_t bad = damaged.value;
  int64_t step = 1;
  for (; !readable(bad + step); step *= 2) {
    bad += step;
    if (step > int64_t{1} << 54) return std::nullopt;
  }
  for (step /= 2; step > 0; step /= 2) {
    if (!readable(bad + step)) bad += step;
  }
  return Revision{bad + 1};
}

}  // namespace

Writes::Writes() : batch_(std::make_unique<rocksdb::WriteBatch>()) {}
Writes::~Writes() = default;

void Writes::put(std::string_view key, std::string_view value) {
  invariant(batch_->Put(key, value).ok(), "a record fits in a RocksDB batch");
}

void Writes::put(const Record& record) {
  encode_record(record, scratch_);
  put(event_key(record.position), scratch_);
}

void Writes::erase(std::string_view key) {
  invariant(batch_->Delete(key).ok(), "a key fits in a RocksDB batch");
}

void Writes::clear() {
  constexpr size_t worth_keeping_bytes = size_t{4} << 20;
  if (batch_->GetDataSize() <= worth_keeping_bytes) return batch_->Clear();
  batch_ = std::make_unique<rocksdb::WriteBatch>();
  std::string().swap(scratch_);
}

bool Writes::empty() const { return batch_->Count() == 0; }

size_t Writes::bytes() const { return batch_->GetDataSize(); }

struct Database::Parts {
  DatabaseOptions options;
  std::shared_ptr<WriteGate> gate = std::make_shared<WriteGate>();
  std::unique_ptr<rocksdb::Env> env;
  HoleFinder holes;
  std::shared_ptr<FailureListener> failures = std::make_shared<FailureListener>();
  std::unique_ptr<rocksdb::DB> db;

  std::unique_ptr<rocksdb::SstFileWriter> loading;
  std::vector<std::string> loaded;
  std::string scratch;

  [[nodiscard]] bool salvaging() const { return options.mode == DatabaseOptions::Mode::salvage; }

  // RocksDB 9 reports some writes that found no room, such as that of its options, as any other
  // I/O error.
  [[nodiscard]] Result<> written(const rocksdb::Status& status) const {
    Result<> result = from_status(status);
    if (!result && result.error().code == Code::io && gate->has_met_full_disk()) {
      result.error().code = Code::disk_full;
    }
    return result;
  }
};

Result<std::shared_ptr<Database>> Database::open(const DatabaseOptions& options) {
  using Mode = DatabaseOptions::Mode;
  auto parts = std::make_unique<Parts>();
  parts->options = options;
  parts->env = make_rocks_env(options.files, parts->gate);
  rocksdb::Options rocks = rocks_options(options);
  rocks.env = parts->env.get();
  rocks.listeners.push_back(parts->failures);
  if (options.mode == Mode::read) rocks.wal_filter = &parts->holes;

  rocksdb::DB* db = nullptr;
  if (options.mode == Mode::create || options.mode == Mode::write) {
    // Recovery removes old files, so the names that replace them must be durable first.
    if (options.mode == Mode::write) KEELSON_TRY(options.files.sync_directory(options.path));
    KEELSON_TRY(parts->written(rocksdb::DB::Open(rocks, options.path, &db)));
  } else {
    parts->gate->close();
    KEELSON_TRY(from_status(rocksdb::DB::OpenForReadOnly(rocks, options.path, &db)));
  }
  parts->db.reset(db);
  if (const std::string& log = parts->holes.log_with_hole(); !log.empty()) {
    return fail(Code::corrupt, "commits are missing from the middle of the log, at {}", log);
  }
  return std::make_shared<Database>(std::move(parts));
}

Database::Database(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
Database::~Database() {
  if (!background_status()) freeze();
}

uint64_t Database::sequence() const { return parts_->db->GetLatestSequenceNumber(); }

uint64_t Database::stored_bytes() const {
  uint64_t tables = 0;
  uint64_t buffered = 0;
  parts_->db->GetIntProperty(rocksdb::DB::Properties::kLiveSstFilesSize, &tables);
  parts_->db->GetIntProperty(rocksdb::DB::Properties::kCurSizeAllMemTables, &buffered);
  return tables + buffered;
}

Result<> Database::write(const Writes& writes) {
  rocksdb::WriteOptions options;
  options.sync = true;
  return parts_->written(parts_->db->Write(options, writes.batch_.get()));
}

Result<> Database::background_status() const { return parts_->failures->status(); }

void Database::freeze() { parts_->gate->close(); }

Result<> Database::read(std::span<const Position> positions,
                        absl::FunctionRef<void(size_t, const Record&)> visit, size_t bytes) const {
  constexpr size_t most_cached_bytes = 48 << 10;
  rocksdb::DB& db = *parts_->db;
  rocksdb::ReadOptions options;
  options.fill_cache = bytes <= most_cached_bytes;
  const auto deliver = [&](size_t place, const rocksdb::Status& status,
                           const rocksdb::Slice& value) -> Result<> {
    if (const auto found = from_status(status); !found) {
      return fail(found.error().code, "cannot read the record of revision {}: {}",
                  positions[place].revision, found.error().message);
    }
    KEELSON_LET(record, decode_record(positions[place], value.ToStringView()));
    visit(place, record);
    return {};
  };
  if (positions.size() == 1) {
    rocksdb::PinnableSlice value;
    const auto status = db.Get(options, db.DefaultColumnFamily(), event_key(positions[0]), &value);
    return deliver(0, status, value);
  }

  constexpr size_t group = 32;  // RocksDB's own batch size.
  std::array<std::string, group> keys;
  std::array<rocksdb::Slice, group> slices;
  for (size_t first = 0; first < positions.size(); first += group) {
    const size_t count = std::min(group, positions.size() - first);
    for (size_t i = 0; i < count; ++i) slices[i] = keys[i] = event_key(positions[first + i]);
    std::array<rocksdb::PinnableSlice, group> values;
    std::array<rocksdb::Status, group> statuses;
    db.MultiGet(options, db.DefaultColumnFamily(), count, slices.data(), values.data(),
                statuses.data());
    for (size_t i = 0; i < count; ++i) KEELSON_TRY(deliver(first + i, statuses[i], values[i]));
  }
  return {};
}

Result<> Database::scan_events(Revision from, absl::FunctionRef<bool(const Record&)> visit,
                               OnDamage damaged) const {
  while (true) {
    const TableCursor cursor(*parts_->db, Table::events);
    for (cursor->Seek(event_key({from})); cursor->Valid(); cursor->Next()) {
      const Position position = position_of(cursor->key().ToStringView());
      KEELSON_LET(record, decode_record(position, cursor->value().ToStringView()));
      if (!visit(record)) return {};
      from = position.revision.next();
    }
    auto status = from_status(cursor->status());
    if (status || !parts_->salvaging()) return status;
    damaged(status.error());
    const auto resume = readable_after(*parts_->db, from);
    if (!resume) return {};
    from = *resume;
  }
}

Result<> Database::scan_table(
    Table table, absl::FunctionRef<void(std::string_view name, std::string_view value)> visit,
    OnDamage damaged) const {
  const TableCursor cursor(*parts_->db, table);
  for (cursor->Seek(table_key(table)); cursor->Valid(); cursor->Next()) {
    visit(cursor->key().ToStringView().substr(1), cursor->value().ToStringView());
  }
  auto status = from_status(cursor->status());
  if (status || !parts_->salvaging()) return status;
  damaged(status.error());
  return {};
}

Result<> Database::reclaim(Revision floor, std::atomic<bool>& cancelled) {
  rocksdb::CompactRangeOptions options;
  options.exclusive_manual_compaction = false;
  options.canceled = &cancelled;
  const std::string end = event_key({floor});
  const rocksdb::Slice bound(end);
  return from_status(parts_->db->CompactRange(options, nullptr, &bound));
}

Result<> Database::verify() const { return from_status(parts_->db->VerifyChecksum()); }

Result<> Database::load(const Record& record) {
  auto& file = parts_->loading;
  if (!file) {
    file = std::make_unique<rocksdb::SstFileWriter>(rocksdb::EnvOptions(), parts_->db->GetOptions(),
                                                    nullptr, /*invalidate_page_cache=*/false);
    parts_->loaded.push_back(parts_->options.path / fmt::format("load-{}", parts_->loaded.size()));
    KEELSON_TRY(parts_->written(file->Open(parts_->loaded.back())));
  }
  encode_record(record, parts_->scratch);
  KEELSON_TRY(parts_->written(file->Put(event_key(record.position), parts_->scratch)));
  if (file->FileSize() < table_file_bytes) return {};
  return parts_->written(std::exchange(file, nullptr)->Finish());
}

Result<> Database::finish_load() {
  if (parts_->loading)
    KEELSON_TRY(parts_->written(std::exchange(parts_->loading, nullptr)->Finish()));
  if (parts_->loaded.empty()) return {};
  rocksdb::IngestExternalFileOptions options;
  options.move_files = true;
  options.write_global_seqno = false;
  return parts_->written(parts_->db->IngestExternalFile(parts_->loaded, options));
}

}  // namespace keelson::store
