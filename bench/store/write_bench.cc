// Write batching: Keelson beside bare RocksDB, both syncing every write. Arguments are the number
// of writers and the bytes in each value.
#include <benchmark/benchmark.h>
#include <rocksdb/db.h>

#include <condition_variable>
#include <random>

#include "store/record.h"
#include "store/store.h"
#include "tests/support/check.h"
#include "tests/support/scratch.h"

namespace keelson::bench {
namespace {

using test::must;

std::string random_key() {
  thread_local std::mt19937_64 random{std::random_device()()};
  return fmt::format("/registry/bench/{:016x}", random());
}

void report_batches(benchmark::State& state, const Store& store) {
  const StoreStatus status = store.status();
  state.counters["batch"] = static_cast<double>(status.commits) / static_cast<double>(status.syncs);
}

// Keeps a number of asynchronous puts in flight: each completion starts the next.
class Writers {
 public:
  Writers(Store& store, size_t value_bytes) : store_(store), value_(value_bytes, 'v') {}

  void run(int64_t writers, int64_t puts) {
    unstarted_ = unfinished_ = puts;
    for (int64_t i = 0; i < writers; ++i) start();
    std::unique_lock lock(mutex_);
    finished_.wait(lock, [&] { return unfinished_ == 0; });
  }

 private:
  void start() {
    if (unstarted_.fetch_sub(1) <= 0) return;
    store_.commit(Txn{}.put(random_key(), value_), [this](Result<Outcome> outcome) {
      must(std::move(outcome));
      start();
      const std::lock_guard lock(mutex_);
      if (--unfinished_ == 0) finished_.notify_one();
    });
  }

  Store& store_;
  std::string value_;
  std::atomic<int64_t> unstarted_ = 0;
  std::mutex mutex_;
  std::condition_variable finished_;
  int64_t unfinished_ = 0;
};

void keelson_asynchronous(benchmark::State& state) {
  const test::ScratchDir scratch;
  const auto store = must(open_store({.directory = scratch.path()}));
  Writers writers(*store, static_cast<size_t>(state.range(1)));
  const int64_t puts = state.range(0) * 64;
  while (state.KeepRunningBatch(puts)) writers.run(state.range(0), puts);
  state.SetItemsProcessed(state.iterations());
  report_batches(state, *store);
}

// The limit: one thread writes synced batches of that size, keyed by revision as Keelson's are.
void bare_rocksdb(benchmark::State& state) {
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

  const std::string value(static_cast<size_t>(state.range(1)), 'v');
  rocksdb::WriteBatch batch;
  Revision revision;
  while (state.KeepRunningBatch(state.range(0))) {
    batch.Clear();
    for (int64_t i = 0; i < state.range(0); ++i) {
      revision = revision.next();
      invariant(batch.Put(store::event_key({revision}), random_key() + value).ok(), "a put fits");
    }
    invariant(db->Write(synced, &batch).ok(), "RocksDB writes");
  }
  state.SetItemsProcessed(state.iterations());
}

// One thread for each writer. The argument is the bytes in each value.
void keelson_blocking(benchmark::State& state) {
  static std::optional<test::ScratchDir> scratch;
  static std::unique_ptr<Store> store;
  if (state.thread_index() == 0) store = must(open_store({.directory = scratch.emplace().path()}));
  const std::string value(static_cast<size_t>(state.range(0)), 'v');
  for ([[maybe_unused]] auto round : state) must(store->commit(Txn{}.put(random_key(), value)));
  state.SetItemsProcessed(state.iterations());
  if (state.thread_index() != 0) return;
  report_batches(state, *store);
  store.reset();
  scratch.reset();
}

const std::vector<std::vector<int64_t>> writers_and_bytes{{1, 4, 16, 64, 256, 1024}, {256, 16384}};

BENCHMARK(keelson_asynchronous)->ArgsProduct(writers_and_bytes)->UseRealTime();
BENCHMARK(bare_rocksdb)->ArgsProduct(writers_and_bytes)->UseRealTime();
BENCHMARK(keelson_blocking)->Arg(256)->Threads(1)->Threads(16)->Threads(256)->UseRealTime();

}  // namespace
}  // namespace keelson::bench
