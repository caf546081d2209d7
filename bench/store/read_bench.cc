// Reads and watches through the C++ interface.
#include <benchmark/benchmark.h>

#include <random>

#include "tests/support/check.h"
#include "tests/support/scratch.h"
#include "watch/hub.h"

namespace keelson::bench {
namespace {

using test::must;

// Spreads consecutive numbers over the key space, so that key order is not the order of the log.
std::string scattered_key(uint64_t number) {
  return fmt::format("/registry/bench/{:016x}", number * 0x9E3779B97F4A7C15);
}

struct FilledStore {
  explicit FilledStore(int64_t keys) {
    for (int64_t first = 0; first < keys; first += 1000) {
      Txn txn;
      for (int64_t i = first; i < first + 1000; ++i) {
        txn.success.emplace_back(
            Put{scattered_key(static_cast<uint64_t>(i)), std::string(256, 'v')});
      }
      const Revision revision = must(store->commit(std::move(txn))).revision;
      if (first <= keys / 2) halfway = revision;
    }
  }

  test::ScratchDir scratch;
  std::unique_ptr<Store> store = must(open_store({.directory = scratch.path()}));
  Revision halfway;
};

// Google Benchmark calls each function several times, and filling takes seconds.
std::map<int64_t, FilledStore> filled_stores;

const FilledStore& filled(int64_t keys) {
  return filled_stores.try_emplace(keys, keys).first->second;
}

void get(benchmark::State& state) {
  const Store& store = *filled(state.range(0)).store;
  std::mt19937_64 random(1);
  for ([[maybe_unused]] auto round : state) {
    const std::string key = scattered_key(random() % static_cast<uint64_t>(state.range(0)));
    invariant(must(store.get(key)).has_value(), "a key that was put is found");
  }
  state.SetItemsProcessed(state.iterations());
}

// Pages of 500 keys, each with its count: at the head, or before half of the keys were written.
void page_with_count(benchmark::State& state) {
  const FilledStore& full = filled(state.range(0));
  const Range first{KeyRange::all(), 500, state.range(1) != 0 ? full.halfway : Revision{}};
  Range range = first;
  for ([[maybe_unused]] auto round : state) {
    const RangeOutcome page = must(full.store->range(range));
    range.keys.key = page.more ? page.entries.back().key + '\0' : first.keys.key;
  }
  state.SetItemsProcessed(state.iterations());
}

// Transactions of 100 puts beside that many watchers, none of which match.
void put_beside_idle_watchers(benchmark::State& state) {
  const FilledStore empty(0);
  const auto hub = make_watch_hub(*empty.store);
  std::vector<std::unique_ptr<Watcher>> watchers(static_cast<size_t>(state.range(0)));
  uint64_t number = 0;
  for (auto& watcher : watchers) {
    watcher = must(hub->watch({.keys = KeyRange::prefix(scattered_key(number++) + "/")}, [] {}));
  }
  while (state.KeepRunningBatch(100)) {
    Txn txn;
    for (int i = 0; i < 100; ++i) txn.success.emplace_back(Put{scattered_key(number++), "v"});
    must(empty.store->commit(std::move(txn)));
  }
  state.SetItemsProcessed(state.iterations());
}

BENCHMARK(get)->Arg(10'000)->Arg(1'000'000)->UseRealTime();
BENCHMARK(page_with_count)->ArgsProduct({{10'000, 1'000'000}, {0, 1}})->UseRealTime();
BENCHMARK(put_beside_idle_watchers)->Arg(0)->Arg(100)->Arg(100'000)->UseRealTime();

}  // namespace
}  // namespace keelson::bench

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
  keelson::bench::filled_stores.clear();
}
