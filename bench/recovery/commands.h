// bench/recovery/commands.h: times restart, backup and restore of `keelson etcd` beside etcd, and
// rewind, by their commands.
#pragma once
#include <cstdint>

#include "bench/support/table.h"

namespace keelson::bench {

struct StoreShape {
  std::int64_t keys = 0;
  std::int64_t versions = 1;  // Of each key, all kept.
};

void time_commands(const Table& table, StoreShape shape, int rounds, bool with_etcd);

}  // namespace keelson::bench
