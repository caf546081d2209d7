// tests/store/fixture.h: a store on a fault file system and a fake clock, which tests can crash.
#pragma once
#include <gmock/gmock.h>

#include <future>

#include "store/faults/fault_files.h"
#include "store/store.h"
#include "tests/support/check.h"
#include "tests/support/fake_clock.h"
#include "tests/support/scratch.h"

namespace keelson::test {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

class StoreTest : public testing::Test {
 protected:
  StoreTest() {
    options.directory = scratch / "data";
    options.files = faults->files();
    options.clock = clock;
    options.reserve_bytes = 1 << 20;
  }

  void open() {
    store.reset();
    store = must(open_store(options));
  }
  // Ends the store as kill -9 would: nothing more is written, and nothing written is lost.
  void kill() {
    faults->cut_power_after(0);
    store.reset();
    faults = make_fault_files(scratch.path(), 1);
    options.files = faults->files();
  }
  void lose_power() {
    faults->cut_power_after(0);
    store.reset();
    must(faults->restore_power());
  }

  Revision put(std::string key, std::string value = "v", LeaseId lease = {}) const {
    return must(store->commit(Txn{}.put(std::move(key), std::move(value), lease))).revision;
  }
  std::future<Result<Outcome>> put_later(std::string key, std::string value = "v") const {
    std::promise<Result<Outcome>> promise;
    auto future = promise.get_future();
    store->commit(Txn{}.put(std::move(key), std::move(value)),
                  [promise = std::move(promise)](Result<Outcome> outcome) mutable {
                    promise.set_value(std::move(outcome));
                  });
    return future;
  }
  // Puts `count` keys, a thousand to a revision.
  void fill(std::string_view prefix, int count, const std::string& value = "v") const {
    for (int first = 0; first < count; first += 1000) {
      Txn txn;
      for (int i = first; i < std::min(count, first + 1000); ++i) {
        txn.success.emplace_back(Put{fmt::format("{}{:07}", prefix, i), value});
      }
      must(store->commit(std::move(txn)));
    }
  }
  bool has(std::string_view key) const { return must(store->get(key)).has_value(); }
  int64_t count(Revision revision = {}) const {
    return must(store->range({.keys = KeyRange::all(), .revision = revision, .count_only = true}))
        .count;
  }
  std::optional<Code> watch_from(Revision cursor) const {
    return code_of(store->changes(cursor, KeyRange::all(), 1 << 20));
  }

  Path path() const { return store_path(options.directory); }
  // The database's files with this extension, oldest first.
  std::vector<Path> files_ending(std::string_view extension) const {
    std::vector<Path> found;
    for (const std::string& name : must(Files().list(path() / "db"))) {
      if (name.ends_with(extension)) found.push_back(path() / "db" / name);
    }
    return found;
  }
  std::map<Path, std::string> all_files() const {
    std::map<Path, std::string> contents;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(path())) {
      if (entry.is_regular_file()) contents[entry.path()] = read_file(entry.path());
    }
    return contents;
  }

  ScratchDir scratch;
  std::shared_ptr<FaultFiles> faults = make_fault_files(scratch.path(), 1);
  std::shared_ptr<FakeClock> clock = std::make_shared<FakeClock>();
  StoreOptions options;
  std::unique_ptr<Store> store;
};

}  // namespace keelson::test
