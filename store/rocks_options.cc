#include "store/rocks_options.h"

#include <rocksdb/cache.h>
#include <rocksdb/env.h>
#include <rocksdb/sst_partitioner.h>
#include <rocksdb/table.h>
#include <spdlog/spdlog.h>

#include <array>
#include <cstdio>

namespace keelson::store {
namespace {

// Takes the place of RocksDB's LOG file. Failures reach the store as statuses, so this is detail.
class RocksLogger final : public rocksdb::Logger {
 public:
  RocksLogger() : Logger(rocksdb::WARN_LEVEL) {}

  using Logger::Logv;
  void LogHeader(const char*, va_list) override {}
  void Logv(const char* format, va_list arguments) override {
    std::array<char, 512> line{};
    std::vsnprintf(line.data(), line.size(), format, arguments);
    spdlog::debug("rocksdb: {}", line.data());
  }
};

}  // namespace

rocksdb::Options rocks_options(const DatabaseOptions& options) {
  using Mode = DatabaseOptions::Mode;
  rocksdb::Options rocks;
  rocks.info_log = std::make_shared<RocksLogger>();
  rocks.create_if_missing = options.mode == Mode::create;

  // The only mode that opens after every torn write. The head mark notices what it drops wrongly.
  rocks.wal_recovery_mode = options.mode == Mode::salvage
                                ? rocksdb::WALRecoveryMode::kSkipAnyCorruptedRecords
                                : rocksdb::WALRecoveryMode::kPointInTimeRecovery;
  rocks.paranoid_checks = options.mode != Mode::salvage;
  rocks.track_and_verify_wals_in_manifest = true;
  rocks.max_bgerror_resume_count = 0;
  // A frozen instance goes on reading files that its successor has removed.
  rocks.max_open_files = -1;
  rocks.max_file_opening_threads = 1;

  // One writer, and an idle store writes nothing.
  rocks.allow_concurrent_memtable_write = false;
  rocks.stats_dump_period_sec = 0;
  rocks.stats_persist_period_sec = 0;

  // Small files and compactions keep restarts short, and fit in the reserve on a full disk.
  rocks.write_buffer_size = options.write_buffer_bytes;
  rocks.target_file_size_base = table_file_bytes;
  rocks.max_bytes_for_level_base = 4 * table_file_bytes;
  rocks.max_compaction_bytes = 4 * table_file_bytes;
  rocks.max_manifest_file_size = uint64_t{64} << 10;  // Each edit writes all of it.
  rocks.compaction_readahead_size = size_t{1} << 20;
  rocks.level_compaction_dynamic_level_bytes = false;  // The default differs between versions.
  // With the other tables in files of their own, files of new events overlap none, and are moved
  // down the levels without being rewritten.
  rocks.sst_partitioner_factory = rocksdb::NewSstPartitionerFixedPrefixFactory(sizeof(Table));
  rocks.compression = rocksdb::kNoCompression;

  // No filters: the index knows that each record it asks for is there.
  rocksdb::BlockBasedTableOptions table;
  table.format_version = 5;  // What RocksDB 7.8 can read.
  table.checksum = rocksdb::kXXH3;
  table.block_cache = rocksdb::NewLRUCache(options.cache_bytes, 2);
  table.block_restart_interval = 4;
  rocks.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return rocks;
}

Result<> from_status(const rocksdb::Status& status) {
  if (status.ok()) return {};
  Code code = Code::io;
  if (status.IsNoSpace()) code = Code::disk_full;
  if (status.IsCorruption() || status.IsPathNotFound() || status.IsNotFound()) code = Code::corrupt;
  return fail(code, "{}", status.getState() != nullptr ? status.getState() : status.ToString());
}

}  // namespace keelson::store
