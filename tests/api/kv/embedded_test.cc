#include "tests/api/kv/suite/suite.h"
#include "tests/support/scratch.h"
#include "watch/hub.h"

namespace keelson::test {
namespace {

struct Embedded {
  ScratchDir directory;
  std::unique_ptr<Store> store = must(open_store({.directory = directory.path()}));
  std::unique_ptr<WatchHub> hub = make_watch_hub(*store);
  std::unique_ptr<Kv> kv = make_embedded_kv(*store, *hub);
};

std::shared_ptr<Kv> make_embedded() {
  const auto embedded = std::make_shared<Embedded>();
  return {embedded, embedded->kv.get()};
}

INSTANTIATE_TEST_SUITE_P(embedded, KvSuite, testing::Values(KvFactory(make_embedded)));

}  // namespace
}  // namespace keelson::test
