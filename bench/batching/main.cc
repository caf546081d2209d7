// Write batching in the embedded store, beside the limit: one thread that writes synced RocksDB
// batches with a record from each writer.
#include <rocksdb/db.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <future>
#include <thread>

#include "bench/support/etcd_load.h"
#include "bench/support/program.h"
#include "bench/support/results.h"
#include "bench/support/servers.h"
#include "bench/support/table.h"
#include "store/record.h"
#include "store/store.h"
#include "tests/support/check.h"

namespace {

std::chrono::microseconds least_sync_time{};  // Set while no store is open.

}  // namespace

// Takes the place of the C library's, for Keelson and RocksDB alike, to play a slower disk.
extern "C" int fdatasync(int file) {
  const auto earliest_end = std::chrono::steady_clock::now() + least_sync_time;
  const auto result = static_cast<int>(syscall(SYS_fdatasync, file));
  if (result == 0) std::this_thread::sleep_until(earliest_end);
  return result;
}

namespace keelson::bench {
namespace {

using test::must;

struct Trial {
  std::int64_t writers = 1;
  Keys keys;
  net::Duration duration{};
};

struct Figures {
  Measured measured;
  double batch = 0;
  double written_per_stored = 0;  // Bytes sent to the disk, for each byte of key and value.
};

// Each completion starts that writer's next put.
class Writers {
 public:
  Writers(Store& store, const Trial& trial) : store_(store), trial_(trial) {}

  Measured run() {
    const auto began = net::Clock::now();
    deadline_ = began + trial_.duration;
    for (std::int64_t i = 0; i < trial_.writers; ++i) put(began);
    finished_.get_future().wait();
    return summarise(std::move(latencies_), net::Clock::now() - began);
  }

 private:
  void put(net::Clock::time_point began) {
    const std::int64_t number = trial_.keys.scattered(started_++);
    store_.commit(Txn{}.put(trial_.keys.key(number), std::string(trial_.keys.value(number))),
                  [this, began](Result<Outcome> outcome) {
                    must(std::move(outcome));
                    const auto now = net::Clock::now();
                    latencies_.push_back(now - began);
                    if (now < deadline_) return put(now);
                    if (++stopped_ == trial_.writers) finished_.set_value();
                  });
  }

  Store& store_;
  const Trial& trial_;
  net::Clock::time_point deadline_;
  std::atomic<std::int64_t> started_ = 0;
  // These two belong to the thread that commits.
  std::vector<net::Duration> latencies_;
  std::int64_t stopped_ = 0;
  std::promise<void> finished_;
};

double stored_bytes(const Trial& trial, const Measured& measured) {
  return static_cast<double>(measured.requests) *
         static_cast<double>(trial.keys.key(0).size() + trial.keys.value_bytes);
}

Figures run_keelson(const Trial& trial) {
  const test::ScratchDir scratch;
  auto store = must(open_store({.directory = scratch.path()}));
  const double written = written_bytes(getpid());
  const Measured measured = Writers(*store, trial).run();
  const StoreStatus status = store->status();
  return {measured, static_cast<double>(status.commits) / static_cast<double>(status.syncs - 1),
          (written_bytes(getpid()) - written) / stored_bytes(trial, measured)};
}

Figures run_rocksdb(const Trial& trial) {
  const test::ScratchDir scratch;
  rocksdb::Options options;
  options.create_if_missing = true;
  options.compression = rocksdb::kNoCompression;
  options.allow_concurrent_memtable_write = false;
  rocksdb::DB* opened = nullptr;
  invariant(rocksdb::DB::Open(options, scratch.path(), &opened).ok(), "RocksDB opens");
  const std::unique_ptr<rocksdb::DB> db(opened);
  rocksdb::WriteOptions synced;
  synced.sync = true;

  const double written = written_bytes(getpid());
  const auto began = net::Clock::now();
  std::vector<net::Duration> latencies;
  rocksdb::WriteBatch batch;
  Revision revision;
  for (auto now = began; now < began + trial.duration;) {
    batch.Clear();
    for (std::int64_t i = 0; i < trial.writers; ++i) {
      revision = revision.next();
      const std::int64_t number = trial.keys.scattered(revision.value);
      const std::string record = trial.keys.key(number).append(trial.keys.value(number));
      invariant(batch.Put(store::event_key({revision}), record).ok(), "a put fits");
    }
    invariant(db->Write(synced, &batch).ok(), "RocksDB writes");
    const auto before = std::exchange(now, net::Clock::now());
    latencies.insert(latencies.end(), trial.writers, now - before);
  }
  const Measured measured = summarise(std::move(latencies), net::Clock::now() - began);
  return {measured, static_cast<double>(trial.writers),
          (written_bytes(getpid()) - written) / stored_bytes(trial, measured)};
}

void record_curves(const std::string& disk, const std::string& curve, const Trial& trial,
                   const Measured& middle, const Figures& last) {
  const auto add = [&](const std::string& panel, const std::string& name, double y) {
    record_point({fmt::format("{}: {}", disk, panel), name, "writers",
                  static_cast<double>(trial.writers), y});
  };
  add("puts a second", curve, middle.value);
  add("puts a second", curve + ": syncs a second", middle.value / last.batch);
  add("latency, ms", curve + ": p50", milliseconds_in(middle.p50));
  add("latency, ms", curve + ": p99", milliseconds_in(middle.p99));
  add("puts in a batch", curve, last.batch);
  add("bytes written for each byte stored", curve, last.written_per_stored);
}

void compare(const Table& table, const std::string& disk, const Trial& trial, int rounds) {
  std::vector<Measured> ours;
  std::vector<Measured> theirs;
  Figures keelson;
  Figures rocksdb;
  for (int round = 0; round < rounds; ++round) {
    ours.push_back((keelson = run_keelson(trial)).measured);
    theirs.push_back((rocksdb = run_rocksdb(trial)).measured);
  }
  table.add({fmt::format("{}, {} writers", disk, trial.writers), "/s", 0.8}, ours, theirs);
  record_curves(disk, "Keelson", trial, median_of(ours), keelson);
  record_curves(disk, "RocksDB", trial, median_of(theirs), rocksdb);
}

}  // namespace
}  // namespace keelson::bench

int main(int argc, char** argv) {
  using namespace keelson::bench;
  std::vector<std::int64_t> writers = {1, 4, 16, 64, 256, 1024};
  Keys keys;
  int rounds = 3;
  double seconds = 0.5;
  Program program("Compares the embedded store with bare RocksDB, on fast and slow disks.",
                  "bench_batching --rows disk --writers 256 --value-bytes 16384");
  program.rows({"disk", "1ms", "10ms"});
  program.flag("--writers", writers, "Puts in flight");
  program.flag("--keys", keys.count, "That the puts are spread over");
  program.flag("--value-bytes", keys.value_bytes, "In each put");
  program.flag("--rounds", rounds, "Turns for each");
  program.flag("--seconds", seconds, "The length of a turn");
  return program.run(argc, argv, [&] {
    const Table table("RocksDB");
    (void)keys.value(0);  // The values are made on first use, which is not to be timed.
    for (const auto& [row, milliseconds] : {std::pair("disk", 0), {"1ms", 1}, {"10ms", 10}}) {
      if (!program.wants(row)) continue;
      least_sync_time = std::chrono::milliseconds(milliseconds);
      const std::string disk =
          milliseconds == 0 ? "the disk's own syncs" : fmt::format("syncs of {} ms", milliseconds);
      for (const std::int64_t count : writers) {
        compare(table, disk, {count, keys, duration_of(seconds)}, rounds);
      }
    }
  });
}
