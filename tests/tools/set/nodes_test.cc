#include <algorithm>
#include <atomic>

#include "controllers/node/kind.h"
#include "controllers/plane/control_plane.h"
#include "tests/support/agent/agent.h"
#include "tests/tools/set/fixture.h"

namespace keelson::set {
namespace {

class SetsOnAgents : public ServedSet {
 protected:
  void SetUp() override {
    const controllers::TypedClient<node::Node> nodes(*client);
    ASSERT_TRUE(eventually([&] {
      return std::ranges::count_if(must(nodes.list("pool=workers")),
                                   [](const auto& node) { return node.is("Ready"); }) == 2;
    }));
    // The program outlasts SIGTERM for as long as the file `linger` exists.
    const std::string program =
        "trap 'touch stopping; while [ -e linger ]; do sleep 0.1; done; exit' TERM; "
        "echo $$ >> $KEELSON_VOLUME/starts; while :; do sleep 0.1; done";
    const std::string drain = "echo $KEELSON_NODE $KEELSON_PEER_HOSTS > drained; echo 0";
    const ProcessSet::Spec spec{.process = {.command = {"sh", "-c", program},
                                            .working_dir = scratch.path(),
                                            .termination_grace_period = std::chrono::hours(1),
                                            .node_selector = {{"pool", "workers"}}},
                                .prune_volumes = true,
                                .drain = Drain{.command = {"sh", "-c", drain}}};
    must(sets().create(SetObject(name, spec)));
    await_ready(1);
  }
  // While the agents are still there to stop the programs.
  void TearDown() override {
    std::filesystem::remove(scratch / "linger");
    test::run_ok(plane.keelson({"delete", "processsets", "--all"}));
    test::run_ok(plane.keelson({"delete", "processes", "--all"}));
  }

  std::filesystem::path add_replica() {
    scale(2);
    await_ready(2);
    std::filesystem::path data = volume_path(1);
    EXPECT_TRUE(eventually([&] { return !test::lines_in(data / "starts").empty(); }));
    return data;
  }

  test::Agent one{plane, "one", {"--label", "pool=workers", "--address", "127.0.0.11"}};
  test::Agent two{plane, "two", {"--label", "pool=workers", "--address", "127.0.0.12"}};
};

TEST_F(SetsOnAgents,
       a_volume_is_not_erased_while_its_program_lives_even_if_its_object_is_forced_out) {
  const std::filesystem::path data = add_replica();
  const ProcessObject leaving = replica(1);
  ASSERT_NE(leaving.status.node, replica(0).status.node);
  const bool is_on_one = leaving.status.node == "one";
  test::Agent& agent = is_on_one ? one : two;
  EXPECT_THAT(data.native(), HasSubstr(agent.data_dir().native()));
  const shim::Identity program = test::identity_of(leaving.status.pid);

  test::write_file(scratch / "linger", "");
  scale(1);
  ASSERT_TRUE(eventually([&] { return std::filesystem::exists(scratch / "stopping"); }));
  EXPECT_EQ(test::read_file(scratch / "drained"),
            is_on_one ? "one 127.0.0.12\n" : "two 127.0.0.11\n");
  agent.stop(SIGKILL);
  must(controllers::TypedClient<process::Process>(*client).update(
      "db-1", [](ProcessObject& process) { process.metadata.finalizers.clear(); }));
  agent.start();
  const controllers::TypedClient<volume::Volume> volumes(*client);
  ASSERT_TRUE(eventually([&] {
    const auto volume = must(volumes.get("db-1"));
    return !volume || controllers::find_condition(volume->conditions, "Ready")->reason == "InUse";
  }));
  EXPECT_EQ(test::count_alive({program}), 1);
  EXPECT_TRUE(std::filesystem::exists(data / "starts"));

  std::filesystem::remove(scratch / "linger");
  EXPECT_TRUE(eventually([&] { return !std::filesystem::exists(data); }));
  EXPECT_EQ(test::count_alive({program}), 0);
  await_ready(1);
}

TEST_F(SetsOnAgents, a_node_reports_a_forgotten_replica_which_then_comes_back_there) {
  test::run_ok(plane.keelson({"backup", scratch / "backup"}));
  const std::filesystem::path data = add_replica();
  plane.stop(SIGKILL);
  test::run_ok(plane.keelson({"restore", scratch / "backup", "--replace"}));
  plane.start();
  EXPECT_THAT(await_condition(forgotten_condition), HasSubstr("db-1"));
  EXPECT_EQ(add_replica(), data);
  EXPECT_TRUE(eventually([&] { return test::lines_in(data / "starts").size() == 2; }));
}

// Its first call hangs until it is told to stop, and then claims to be done.
class SlowDrainer final : public Drainer {
 public:
  Result<uint64_t> drain(const Membership& /*membership*/, const std::stop_token& stop) override {
    if (++calls > 1) return remaining.load();
    (void)eventually([&] { return stop.stop_requested(); });
    return 0;
  }

  std::atomic<int> calls = 0;
  std::atomic<uint64_t> remaining = 7;
};

TEST(EmbeddedSets, a_drainer_is_stopped_at_its_timeout_and_that_answer_is_not_believed) {
  const test::ScratchDir scratch;
  const auto drainer = std::make_shared<SlowDrainer>();
  const auto plane =
      must(ControlPlane::open({.data_dir = scratch / "data", .drainers = {{"slow", drainer}}}));
  const controllers::TypedClient<ProcessSet> sets(plane->client());
  const auto now = [&] { return must(sets.get("db")).value(); };
  const Drain drain{.handler = "slow", .timeout = std::chrono::seconds(1)};
  must(sets.create(SetObject("db", {.process = {.command = {"sleep", "1000"}}, .drain = drain})));
  ASSERT_TRUE(eventually([&] { return now().is("Ready"); }));
  must(sets.update("db", [](SetObject& set) { set.spec.replicas = 0; }));
  EXPECT_TRUE(eventually([&] {
    const SetObject set = now();
    return set.status.drain && set.status.drain->remaining == 7;
  }));
  const auto volume = must(controllers::TypedClient<volume::Volume>(plane->client()).get("db-0"));
  EXPECT_EQ(volume.value().spec.request.value().after, 2) << "the drain was taken to be over";
  drainer->remaining = 0;
  EXPECT_TRUE(eventually([&] { return now().status.replicas == 0; }));
}

}  // namespace
}  // namespace keelson::set
