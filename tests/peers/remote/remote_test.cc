#include <gmock/gmock.h>

#include "tests/api/remote/suite/suite.h"

namespace keelson::test {
namespace {

std::vector<std::string> real_etcd() { return {peer("etcd")}; }

INSTANTIATE_TEST_SUITE_P(etcd, KvSuite, testing::Values(kv_through(real_etcd)));
INSTANTIATE_TEST_SUITE_P(etcd, RemoteSuite, testing::Values(ServerCommand(real_etcd)));

TEST(EtcdCluster, a_watch_and_writes_go_on_when_their_member_dies) {
  const ScratchDir scratch;
  std::vector<std::string> urls;
  std::vector<std::string> peer_urls;
  std::string cluster;
  for (int i = 0; i < 3; ++i) {
    urls.push_back(fmt::format("http://127.0.0.1:{}", free_port()));
    peer_urls.push_back(fmt::format("http://127.0.0.1:{}", free_port()));
    cluster += fmt::format("{}m{}={}", i > 0 ? "," : "", i, peer_urls[i]);
  }
  std::vector<std::unique_ptr<Child>> members(3);
  for (int i = 0; i < 3; ++i) {
    const std::string name = fmt::format("m{}", i);
    members[i] = std::make_unique<Child>(
        Command{{peer("etcd"), "--name", name, "--data-dir", scratch / name, "--listen-client-urls",
                 urls[i], "--advertise-client-urls", urls[i], "--listen-peer-urls", peer_urls[i],
                 "--initial-advertise-peer-urls", peer_urls[i], "--initial-cluster", cluster}});
  }
  // As a careful writer must: after an unknown outcome, the guard keeps the write from doubling.
  const auto create = [](Kv& kv, const std::string& key) {
    EXPECT_TRUE(eventually(
        [&] { return kv.commit(Txn{}.if_unchanged(key, {}).put(key, "v")).has_value(); }));
    return must(kv.get(key))->mod_revision;
  };
  const Revision first = create(*connect_kv({urls[0]}), "a");

  const auto kv = connect_kv(urls);
  WatchReader reader(*kv, {.keys = KeyRange::all(), .start = first});
  EXPECT_THAT(reader.keys_through(first), testing::ElementsAre("a"));
  members[0]->stop(SIGKILL);
  create(*kv, "b");
  EXPECT_THAT(reader.keys_through(create(*kv, "c")), testing::ElementsAre("b", "c"));
}

}  // namespace
}  // namespace keelson::test
