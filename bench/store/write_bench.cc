// Blocking puts, from a thread for each writer. bench/batching has the asynchronous ones.
#include <benchmark/benchmark.h>

#include <random>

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

// The argument is the bytes in each value.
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

BENCHMARK(keelson_blocking)->Arg(256)->Threads(1)->Threads(16)->Threads(256)->UseRealTime();

}  // namespace
}  // namespace keelson::bench
