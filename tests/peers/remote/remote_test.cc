#include <gmock/gmock.h>

#include "tests/api/remote/suite/suite.h"
#include "tests/support/cluster/etcd_cluster.h"

namespace keelson::test {
namespace {

std::vector<std::string> real_etcd() { return {peer("etcd")}; }

INSTANTIATE_TEST_SUITE_P(etcd, RemoteSuite, testing::Values(ServerCommand(real_etcd)));

std::shared_ptr<Kv> kv_on_three_members() {
  struct Served {
    EtcdCluster cluster;  // A longer election timeout would raise the shortest lease.
    std::unique_ptr<Kv> kv = cluster.connect(0, {.probe_timeout = std::chrono::seconds(10)});
  };
  const auto served = std::make_shared<Served>();
  return {served, served->kv.get()};
}

INSTANTIATE_TEST_SUITE_P(three_members, KvSuite, testing::Values(KvFactory(kv_on_three_members)));

TEST(ThreeMembers, a_watch_and_writes_go_on_when_their_member_dies_or_freezes) {
  EtcdCluster cluster;
  // As a careful writer must: after an unknown outcome, the guard keeps the write from doubling.
  const auto create = [](Kv& kv, const std::string& key) {
    EXPECT_TRUE(eventually(
        [&] { return kv.commit(Txn{}.if_unchanged(key, {}).put(key, "v")).has_value(); }));
    return must(kv.get(key))->mod_revision;
  };
  for (const int signal : {SIGSTOP, SIGKILL}) {
    const std::string prefix = fmt::format("{}/", signal);
    // Only noticing the silence can end a call within the test's patience.
    const auto kv = cluster.connect(0, {.request_timeout = std::chrono::minutes(10)});
    WatchReader reader(*kv, {.keys = KeyRange::prefix(prefix)});
    EXPECT_THAT(reader.keys_through(create(*kv, prefix + "a")), testing::ElementsAre(prefix + "a"));
    ::kill(cluster.child(0).pid(), signal);
    const auto start = std::chrono::steady_clock::now();
    create(*kv, prefix + "b");
    EXPECT_THAT(reader.keys_through(create(*kv, prefix + "c")),
                testing::ElementsAre(prefix + "b", prefix + "c"));
    // The connection's own keepalive would take 30 seconds.
    EXPECT_LT(std::chrono::steady_clock::now() - start, std::chrono::seconds(25));
    ::kill(cluster.child(0).pid(), SIGCONT);
    if (signal == SIGSTOP) cluster.await_health();
  }
}

}  // namespace
}  // namespace keelson::test
