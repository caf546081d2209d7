// The nodes of three instances on a real etcd.
#include "tests/support/cluster/instances.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <csignal>
#include <map>

#include "controllers/node/kind.h"
#include "controllers/runtime/typed_client.h"
#include "tests/support/check.h"
#include "tests/support/cluster/etcd_cluster.h"
#include "tests/support/copies/copies.h"

namespace keelson::node {
namespace {

TEST(InstanceNodes, a_frozen_leader_loses_its_own_work_and_the_failover_stops_nobody_elses) {
  const test::ScratchDir records;
  const test::EtcdCluster etcd(test::patient_etcd_flags());
  test::Instances instances(etcd.url(), 3, {"--leader-timeout", "2s", "--node-lease", "9s"});
  const size_t leader = instances.await_leader();
  const std::string frozen = fmt::format("i{}", leader);
  const auto client = instances[(leader + 1) % 3].client();
  const controllers::TypedClient<process::Process> processes(*client);
  ASSERT_TRUE(test::eventually([&] {
    const auto is_ready = [](const NodeObject& node) { return node.is(ready_condition); };
    return std::ranges::count_if(test::must(controllers::TypedClient<Node>(*client).list()),
                                 is_ready) == 3;
  }));
  std::map<std::string, std::string> record_on;
  for (const char* name : {"w0", "w1", "w2"}) {
    test::must(processes.create(test::witness(name, records.path())));
    record_on[test::await_life(records / name).node] = records / name;
  }
  ASSERT_EQ(record_on.size(), 3);
  // The first node was alone, and learns only with a heartbeat that it must fence.
  ASSERT_TRUE(test::eventually([&] {
    const auto is_fenced = [](const auto& process) {
      return process.status.fenced && process.status.pid != 0;
    };
    return std::ranges::all_of(test::must(processes.list()), is_fenced);
  }));

  ::kill(instances[leader].child().pid(), SIGSTOP);
  // It is placed while the frozen node has not been heard of, and long before that is lost.
  process::ProcessObject later = test::witness("later", records.path());
  later.spec.node = fmt::format("i{}", (leader + 1) % 3);
  test::must(processes.create(later));
  test::await_life(records / "later");
  EXPECT_EQ(test::stretches_in(record_on[frozen]).size(), 1);
  EXPECT_TRUE(test::eventually(
      [&] { return test::stretches_in(record_on[frozen]).back().node != frozen; }));

  ::kill(instances[leader].child().pid(), SIGCONT);
  EXPECT_TRUE(test::eventually([&] {
    return test::must(controllers::TypedClient<Node>(*client).get(frozen))
        .value()
        .is(ready_condition);
  }));
  for (const auto& [node, record] : record_on) {
    test::await_life(record);
    EXPECT_EQ(test::fault_in(record), "");
    EXPECT_EQ(test::stretches_in(record).size(), node == frozen ? 2 : 1) << node;
  }
}

}  // namespace
}  // namespace keelson::node
