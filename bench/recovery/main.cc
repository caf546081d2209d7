// Times going back in time, on stores of several sizes.
#include "bench/recovery/commands.h"
#include "bench/recovery/convergence.h"
#include "bench/support/program.h"

int main(int argc, char** argv) {
  using namespace keelson::bench;
  constexpr std::int64_t long_history = 10;  // Versions of each key.
  std::vector<std::int64_t> sizes = {10'000, 100'000, 1'000'000, 10'000'000};
  std::int64_t peer_records = 1'000'000;
  int rounds = 3;
  Program program("Times restart, backup, restore and rewind, beside etcd.",
                  "bench_recovery --rows short --keys 100000 --rounds 5");
  program.rows({"short", "long", "converge"});
  program.flag("--keys", sizes, "Sizes of store");
  program.flag("--peer-records", peer_records,
               "Past this many keys and versions, there is one round, and no etcd");
  program.flag("--rounds", rounds, "Turns for each server");
  return program.run(argc, argv, [&] {
    const Table table("etcd");
    const auto time_shape = [&](StoreShape shape) {
      const bool is_small = shape.keys * shape.versions <= peer_records;
      time_commands(table, shape, is_small ? rounds : 1, is_small);
    };
    for (const std::int64_t keys : sizes) {
      if (program.wants("short")) time_shape({keys});
      if (keys > peer_records) continue;
      if (program.wants("long")) time_shape({keys, long_history});
      if (program.wants("converge")) time_convergence(table, keys, rounds);
    }
  });
}
