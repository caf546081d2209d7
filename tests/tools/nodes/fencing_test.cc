// A real server and agents on loopback, with a short lease.
#include <gmock/gmock.h>

#include <functional>
#include <optional>

#include "controllers/node/identity.h"
#include "controllers/node/kind.h"
#include "controllers/runtime/typed_client.h"
#include "controllers/shim/protocol.h"
#include "tests/support/agent/agent.h"
#include "tests/support/check.h"
#include "tests/support/copies/copies.h"
#include "tests/support/process/pids.h"

namespace keelson::node {
namespace {

using process::ProcessObject;
using test::await_life;
using test::eventually;
using test::must;

class Fenced : public testing::Test {
 protected:
  Fenced() { order("server", {.cordoned = true}); }
  ~Fenced() override {
    for (const auto& record : std::filesystem::directory_iterator(records.path())) {
      EXPECT_EQ(test::fault_in(record), "");
    }
    if (HasFailure()) fmt::print(stderr, "The server said:\n{}", plane.child().err());
    // Deleting Processes would wait for nodes that are about to be switched off.
    a.reset();
    if (!plane.child().running()) plane.start();
    for (const NodeObject& node : must(nodes().list())) {
      if (node.metadata.name != "server") order(node.metadata.name, {.out = true});
    }
  }

  [[nodiscard]] controllers::TypedClient<process::Process> processes() const {
    return controllers::TypedClient<process::Process>(*client);
  }
  [[nodiscard]] controllers::TypedClient<Node> nodes() const {
    return controllers::TypedClient<Node>(*client);
  }
  void order(const std::string& name, Node::Spec spec) const {
    EXPECT_TRUE(eventually([&] {
      return nodes().update(name, [&](NodeObject& now) { now.spec = spec; }).has_value();
    }));
  }
  ProcessObject await(const std::string& name,
                      const std::function<bool(const ProcessObject&)>& holds) const {
    ProcessObject last;
    const auto look = [&] {
      const auto found = processes().get(name);
      return found && *found && holds(last = **found);
    };
    if (eventually(look)) return last;
    throw std::runtime_error("it stayed " +
                             controllers::encode(last).to_json().at("status").dump());
  }
  void await_reason(const std::string& name, const std::string& reason) const {
    await(name, [&](const ProcessObject& now) {
      const auto* ready = controllers::find_condition(now.conditions, process::ready_condition);
      return ready != nullptr && ready->reason == reason;
    });
  }
  // Its main program, once that has written.
  shim::Identity runs_on(const std::string& name, const std::string& node) const {
    test::Stretch life;
    await(name, [&](const ProcessObject& now) {
      if (now.status.node != node || !now.is("Ready")) return false;
      life = await_life(records / name);
      return life.node == node && life.pid == now.status.pid;
    });
    return test::identity_of(life.pid);
  }
  void declare(const std::string& name, const std::string& pin = {}) const {
    ProcessObject process = test::witness(name, records.path());
    process.spec.node = pin;
    must(processes().create(process));
  }
  void pin(const std::string& name, const std::string& node) const {
    must(processes().update(name, [&](ProcessObject& now) { now.spec.node = node; }));
  }
  // On node a, with the server's node ready to take over.
  shim::Identity start_on_a(const std::string& name) {
    if (!a) a.emplace(plane, "a");
    declare(name);
    const shim::Identity program = runs_on(name, "a");
    order("server", {});
    return program;
  }
  [[nodiscard]] shim::State state_on_a(const std::string& name) const {
    return shim::decode_state(
               test::read_file(a->data_dir() / "processes/default" / name / shim::state_file))
        .value();
  }
  void signal_a(int signal) { shim::send_signal(test::identity_of(a->child().pid()), signal); }
  static bool dies(const shim::Identity& program) {
    return eventually([&] { return !shim::is_alive(program); });
  }

  test::ScratchDir records;
  test::Plane plane{{"--node-name", "server", "--node-lease", "2s", "--node-lost-after", "4s"}};
  const std::unique_ptr<resource::Client> client = plane.client();
  std::optional<test::Agent> a;
};

TEST_F(Fenced, an_agent_that_returns_with_old_data_starts_nothing_from_it) {
  start_on_a("web");
  a->stop(SIGKILL);
  test::kill_and_wait(state_on_a("web").shim);
  const shim::Identity moved = runs_on("web", "server");

  plane.stop(SIGKILL);
  a->start();
  ASSERT_TRUE(a->child().prints("cannot renew its lease"));
  EXPECT_EQ(await_life(records / "web").node, "server");
  plane.start();
  EXPECT_TRUE(eventually([&] { return state_on_a("web").phase == shim::Phase::finished; }));
  EXPECT_TRUE(eventually([&] { return must(nodes().get("a")).value().is(ready_condition); }));
  EXPECT_EQ(runs_on("web", "server"), moved);
  EXPECT_EQ(test::stretches_in(records / "web").size(), 2);
}

TEST_F(Fenced, without_a_server_only_what_could_be_started_elsewhere_stops) {
  const shim::Identity movable = start_on_a("web");
  declare("pinned", "a");
  declare("repinned", "a");
  runs_on("repinned", "a");
  pin("repinned", "");
  const shim::Identity repinned = test::identity_of(
      await("repinned", [](const auto& now) { return now.status.fenced; }).status.pid);
  pin("repinned", "a");
  EXPECT_TRUE(eventually([&] { return !state_on_a("repinned").fenced; }));
  order("a", {.cordoned = true});
  declare("local");
  const std::vector kept{runs_on("pinned", "a"), runs_on("local", "server"), repinned};

  plane.stop(SIGKILL);
  EXPECT_TRUE(dies(movable));
  EXPECT_TRUE(eventually([&] { return state_on_a("web").phase == shim::Phase::finished; }));
  EXPECT_EQ(state_on_a("web").cause, shim::Cause::fenced);
  plane.start();
  await_life(records / "web");
  EXPECT_EQ(test::count_alive(kept), kept.size());
}

TEST_F(Fenced, a_program_that_is_unpinned_is_fenced_without_a_restart_and_then_moves) {
  a.emplace(plane, "a");
  declare("web", "a");
  const shim::Identity first = runs_on("web", "a");
  order("server", {});
  pin("web", "");
  EXPECT_EQ(await("web", [](const auto& now) { return now.status.fenced; }).status.pid, first.pid);
  signal_a(SIGSTOP);
  runs_on("web", "server");
  signal_a(SIGCONT);
}

TEST_F(Fenced, a_drain_hands_over_and_a_name_made_again_waits_for_its_old_run) {
  start_on_a("web");
  declare("db", "a");
  const shim::Identity old = runs_on("db", "a");
  order("a", {.drain = true});
  runs_on("web", "server");
  EXPECT_FALSE(exists(a->data_dir() / "processes/default/web"));

  signal_a(SIGSTOP);
  must(processes().remove("db"));
  must(processes().update("db", [](ProcessObject& now) { now.metadata.finalizers.clear(); }));
  declare("db");
  await_reason("db", "RunningElsewhere");
  EXPECT_TRUE(shim::is_alive(old));
  signal_a(SIGCONT);
  runs_on("db", "server");
}

TEST_F(Fenced, a_node_that_was_declared_out_stops_everything_when_it_hears) {
  a.emplace(plane, "a");
  declare("db", "a");
  const shim::Identity program = runs_on("db", "a");
  order("a", {.out = true});
  EXPECT_TRUE(dies(program));
  await_reason("db", "Unschedulable");
  order("a", {});
  runs_on("db", "a");
}

TEST_F(Fenced, a_rewind_to_an_earlier_placement_stops_the_later_run_first) {
  start_on_a("web");
  const Revision then = must(processes().get("web")).value().metadata.version;
  pin("web", "server");
  runs_on("web", "server");
  test::run_ok(plane.keelson({"rewind", "--to", std::to_string(then.value)}));
  runs_on("web", "a");
}

TEST_F(Fenced, a_directory_from_before_a_node_joined_is_put_back_and_that_node_stands_down) {
  order("server", {});
  declare("db");
  runs_on("db", "server");
  // A server on loopback that never had an agent would not wait for strangers.
  const test::Agent earlier(plane, "earlier");
  order("earlier", {.cordoned = true});
  ASSERT_TRUE(eventually([&] { return must(nodes().get("earlier")).value().status.anchor != 0; }));
  plane.stop();
  test::run_ok({{"cp", "-a", plane.data_dir(), plane.scratch() / "copy"}});
  plane.start();
  a.emplace(plane, "a");
  pin("db", "a");
  runs_on("db", "a");

  plane.stop(SIGKILL);
  std::filesystem::remove_all(plane.data_dir());
  test::run_ok({{"cp", "-a", plane.scratch() / "copy", plane.data_dir()}});
  plane.start();
  runs_on("db", "server");
  EXPECT_FALSE(must(nodes().get("a")));
}

TEST_F(Fenced, a_plan_says_where_a_process_would_go_and_why_not) {
  a.emplace(plane, "a");
  ASSERT_TRUE(eventually(
      [&] { return must(nodes().get("a")).value_or(NodeObject()).is(ready_condition); }));
  const auto plan_of = [&](const ProcessObject& process) {
    const test::Finished shown = test::run(
        plane.keelson({"plan", "-f", "-"}, controllers::encode(process).to_json().dump()));
    return shown.out + shown.err;
  };
  ProcessObject process = test::witness("web", records.path());
  EXPECT_THAT(plan_of(process), testing::HasSubstr("Place it on node a"));
  process.spec.requests = process::Requests{.memory = "60Ti"};
  EXPECT_THAT(plan_of(process),
              testing::HasSubstr("a has too little memory to spare; server is cordoned"));
}

TEST(NodeFlags, a_lone_server_keeps_its_programs_under_a_new_name) {
  const test::ScratchDir records;
  test::Plane plane;
  const auto client = plane.client();
  const controllers::TypedClient<process::Process> processes(*client);
  ProcessObject job = test::witness("job", records.path());
  job.spec.restart_policy = process::RestartPolicy::never;
  must(processes.create(job));
  const int pid = await_life(records / "job").pid;

  plane.stop();
  must(must(Identity::find(plane.data_dir(), "renamed")).save(plane.data_dir()));
  plane.start();
  ASSERT_TRUE(eventually([&] {
    job = processes.get("job").value_or(std::nullopt).value_or(ProcessObject());
    return job.status.node == "renamed" && job.is(process::ready_condition);
  }));
  EXPECT_EQ(job.status.pid, pid);
}

TEST(NodeFlags, times_under_which_two_copies_could_run_are_refused) {
  const test::ScratchDir scratch;
  const test::Finished refused =
      test::run({{test::keelson_binary(), "serve", "--data-dir", scratch / "data", "--listen", "",
                  "--node-lease", "15s", "--node-lost-after", "20s"}});
  EXPECT_NE(refused.code, 0);
  EXPECT_THAT(refused.err, testing::HasSubstr("give more than 23434 ms"));
}

}  // namespace
}  // namespace keelson::node
