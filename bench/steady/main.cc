// Overwrites the same keys for a long time while history is compacted, and shows whether anything
// drifts.
#include <fmt/core.h>

#include "bench/support/etcd_load.h"
#include "bench/support/program.h"
#include "bench/support/results.h"
#include "bench/support/servers.h"
#include "bench/support/table.h"

namespace keelson::bench {
namespace {

constexpr int paced_seconds = 28;
constexpr int flat_out_seconds = 2;
constexpr int windows_a_minute = 60 / (paced_seconds + flat_out_seconds);

struct Trend {
  Row row;
  std::vector<Measured> windows;

  void add(double value) {
    windows.push_back({value});
    record_point({fmt::format("{}, {}", row.name, row.unit), "Keelson", "minutes",
                  static_cast<double>(windows.size()) / windows_a_minute, value});
  }

  // History is still growing to its bound in the first quarter.
  void report(const Table& table) const {
    const auto quarter = std::ssize(windows) / 4;
    table.add({row.name + ", second quarter", row.unit},
              {windows.begin() + quarter, windows.begin() + 2 * quarter});
    table.add({row.name + ", last quarter", row.unit}, {windows.end() - quarter, windows.end()});
  }
};

void run_steady(int minutes, double rate) {
  KvServer server(Contender::keelson, {"--auto-compaction-retention=1m"});
  const Keys keys;
  Trend throughput{{"puts flat out", "/s"}};
  Trend latency{{fmt::format("p99 at {} puts a second", rate), "ms"}};
  Trend memory{{"memory", "MiB"}};
  Trend disk{{"disk", "MiB"}};
  Load load{.url = server.process.url(), .in_flight = 256};
  for (int window = 0; window < std::max(minutes * windows_a_minute, 4); ++window) {
    load.rate = 0;
    load.duration = std::chrono::seconds(flat_out_seconds);
    throughput.add(run_load(put_load(load, keys)).value);
    load.rate = rate;
    load.duration = std::chrono::seconds(paced_seconds);
    latency.add(milliseconds_in(run_load(put_load(load, keys)).p99));
    memory.add(resident_mebibytes(server.pid()));
    disk.add(disk_mebibytes(server.data_dir()));
  }
  const Table table("");
  for (const Trend* trend : {&throughput, &latency, &memory, &disk}) trend->report(table);
}

}  // namespace
}  // namespace keelson::bench

int main(int argc, char** argv) {
  int minutes = 20;
  double rate = 10'000;
  keelson::bench::Program program(
      "Overwrites 100,000 keys, with a minute of history kept. Each half minute has two seconds "
      "flat out, and the rest at a fixed rate.",
      "bench_steady --minutes 5");
  program.flag("--minutes", minutes, "How long to go on");
  program.flag("--rate", rate, "Puts a second");
  return program.run(argc, argv, [&] { keelson::bench::run_steady(minutes, rate); });
}
