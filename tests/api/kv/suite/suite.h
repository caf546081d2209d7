// tests/api/kv/suite/suite.h: the tests that every `Kv` must pass.
//
// Link keelson_kv_suite, and give the suite a way to make an empty store:
//   INSTANTIATE_TEST_SUITE_P(embedded, KvSuite, testing::Values(KvFactory(make_it)));
#pragma once
#include "api/kv/kv.h"
#include "tests/support/check.h"

namespace keelson::test {

// Returns a Kv with no keys, no leases and no compaction, which owns whatever serves it.
using KvFactory = std::function<std::shared_ptr<Kv>()>;

// An event as a watcher gave it.
struct Seen {
  Event::Type type = Event::Type::put;
  Entry entry;
  std::optional<Entry> previous;
  bool operator==(const Seen&) const = default;
};

class KvSuite : public testing::TestWithParam<KvFactory> {
 protected:
  void SetUp() override { kv = GetParam()(); }

  Revision head() const { return must(kv->range({.keys = {"head"}})).revision; }
  Revision put(std::string key, std::string value, LeaseId lease = {}) const {
    return must(kv->commit(Txn{}.put(std::move(key), std::move(value), lease))).revision;
  }
  std::vector<std::string> keys_in(const Range& range) const;
  std::unique_ptr<Watcher> watch(WatchSpec spec) const {
    return must(kv->watch(std::move(spec), [] {}));
  }
  // Polls until the watcher has passed `through`.
  static std::vector<Seen> drain(Watcher& watcher, Revision through);

  std::shared_ptr<Kv> kv;
};

}  // namespace keelson::test
