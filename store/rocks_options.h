// store/rocks_options.h: how RocksDB is set up, and what its statuses mean to the store.
#pragma once
#include <rocksdb/options.h>

#include "store/database.h"

namespace keelson::store {

constexpr uint64_t table_file_bytes = uint64_t{16} << 20;

[[nodiscard]] rocksdb::Options rocks_options(const DatabaseOptions& options);
[[nodiscard]] Result<> from_status(const rocksdb::Status& status);

}  // namespace keelson::store
