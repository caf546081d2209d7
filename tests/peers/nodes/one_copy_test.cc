// A server and three agents, each in a network namespace, under seeded faults. Only the workloads'
// own records judge whether two copies were ever alive at once.
#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <random>
#include <thread>

#include "api/client/remote_client.h"
#include "controllers/node/kind.h"
#include "controllers/runtime/typed_client.h"
#include "controllers/shim/lease_file.h"
#include "controllers/shim/protocol.h"
#include "tests/peers/nodes/network.h"
#include "tests/support/agent/agent.h"
#include "tests/support/check.h"
#include "tests/support/copies/copies.h"
#include "tests/support/process/pids.h"

namespace keelson::node {
namespace {

using process::ProcessObject;
using std::chrono::milliseconds;
using test::eventually;
using test::must;
using test::Network;

constexpr size_t agent_count = 3;
constexpr size_t server_machine = agent_count;
constexpr milliseconds lost_after(4000);
constexpr std::array movables{"w0", "w1", "w2", "w3"};

enum class Fault {
  partition,
  freeze_agent,
  kill_agent,
  kill_shim,
  freeze_shim,
  freeze_server,
  kill_server,
  restore,
  count,
};

class Machines : public testing::Test {
 protected:
  Machines() {
    start_server();
    client = client::make_client(must(client::Connection::open({.data_dir = scratch / "server"})));
    for (size_t i = 0; i < agent_count; ++i) {
      const std::string token = keelson({"node", "token", name_of(i)});
      const Network::Visit visit(network, i);
      agents[i].emplace(token, std::vector<std::string>{"--server", server_address()});
    }
    const controllers::TypedClient<Node> nodes(*client);
    EXPECT_TRUE(eventually([&] {
      const auto is_ready = [](const NodeObject& node) { return node.is(ready_condition); };
      return std::ranges::count_if(must(nodes.list()), is_ready) == agent_count + 1;
    }));
    // Its own node is never fenced, so work there would prove little.
    keelson({"node", "cordon", "server"});
    for (const char* name : movables) must(processes().create(test::witness(name, records.path())));
    ProcessObject pinned = test::witness("pinned", records.path());
    pinned.spec.node = name_of(0);
    must(processes().create(pinned));
    await_health();
  }

  static std::string name_of(size_t machine) { return fmt::format("n{}", machine); }
  static std::string server_address() { return Network::address_of(server_machine) + ":7443"; }
  [[nodiscard]] test::Command command_of(std::vector<std::string> words) const {
    words.insert(words.begin(), test::keelson_binary());
    words.insert(words.end(), {"--data-dir", scratch / "server"});
    return {.words = std::move(words)};
  }
  std::string keelson(std::vector<std::string> words) const {
    return test::run_ok(command_of(std::move(words)));
  }
  [[nodiscard]] controllers::TypedClient<process::Process> processes() const {
    return controllers::TypedClient<process::Process>(*client);
  }

  void start_server() {
    const Network::Visit visit(network, server_machine);
    server.emplace(
        command_of({"serve", "--listen", server_address(), "--node-name", "server", "--node-lease",
                    "2s", "--node-lost-after", std::to_string(lost_after.count() / 1000)}));
    if (!server->prints("ready: ")) throw std::runtime_error(server->err());
  }

  // Every workload is writing, from where the store says.
  void await_health() const {
    std::string last;
    const bool is_healthy = eventually([&] {
      const auto all = processes().list();
      return all && std::ranges::all_of(*all, [&](const ProcessObject& process) {
               last = controllers::encode(process).content["status"].dump();
               return process.is(process::ready_condition) && shim::identify(process.status.pid) &&
                      test::await_life(records / process.metadata.name).pid == process.status.pid;
             });
    });
    if (!is_healthy) throw std::runtime_error("a Process stayed " + last + "\n" + server->err());
  }

  [[nodiscard]] size_t machine_of(const std::string& name) const {
    return std::stoul(test::stretches_in(records / name).back().node.substr(1));
  }
  [[nodiscard]] shim::Identity shim_of(const std::string& name) const {
    const auto path =
        agents[machine_of(name)]->data_dir() / "processes/default" / name / shim::state_file;
    return shim::decode_state(test::read_file(path)).value().shim;
  }
  void await_move(const std::string& name, size_t from) const {
    EXPECT_TRUE(eventually([&] { return machine_of(name) != from; })) << name << " never moved";
  }
  static void send(const test::Child& child, int signal) {
    shim::send_signal(test::identity_of(child.pid()), signal);
  }

  // A fault of a node lasts until its work has moved, or ends at a random moment before that.
  void strike(Fault fault, const std::string& name, bool is_long) {
    const size_t victim = machine_of(name);
    test::Agent& agent = *agents[victim];
    const milliseconds some_time(random() % static_cast<uint64_t>(lost_after.count()));
    const auto last = [&](bool moves) {
      if (is_long && moves) await_move(name, victim);
      std::this_thread::sleep_for(!is_long ? some_time
                                  : moves  ? some_time / 10
                                           : lost_after + some_time / 10);
    };
    const shim::Identity shim = shim_of(name);
    switch (fault) {
      case Fault::partition:
        network.cut(victim);
        last(true);
        return network.mend(victim);
      case Fault::freeze_agent:
      case Fault::kill_shim:
      case Fault::freeze_shim:
        // With its agent frozen, nobody tidies up after a shim.
        send(agent.child(), SIGSTOP);
        if (fault != Fault::freeze_agent)
          shim::send_signal(shim, fault == Fault::kill_shim ? SIGKILL : SIGSTOP);
        last(true);
        send(agent.child(), SIGCONT);
        return shim::send_signal(shim, SIGCONT);
      case Fault::kill_agent: {
        agent.stop(SIGKILL);
        last(true);
        const Network::Visit visit(network, victim);
        return agent.start();
      }
      case Fault::freeze_server:
        send(*server, SIGSTOP);
        last(false);
        return send(*server, SIGCONT);
      case Fault::kill_server:
        network.cut(victim);
        server->stop(SIGKILL);
        std::this_thread::sleep_for(some_time / 2);
        start_server();
        last(true);
        return network.mend(victim);
      case Fault::restore:
      case Fault::count:
        return restore_behind_a_partition(name);
    }
  }

  // The backup has it on one node, and it runs on another that cannot say so.
  void restore_behind_a_partition(const std::string& name) {
    const size_t old_home = machine_of(name);
    const size_t new_home = (old_home + 1 + random() % 2) % agent_count;
    const auto backup = scratch / fmt::format("backup{}", ++backups);
    keelson({"backup", backup});
    must(processes().update(name, [&](ProcessObject& now) { now.spec.node = name_of(new_home); }));
    await_move(name, old_home);
    network.cut(new_home);
    server->stop(SIGKILL);
    keelson({"restore", backup, "--replace"});
    start_server();
    std::this_thread::sleep_for(lost_after + milliseconds(500));
    network.mend(new_home);
    await_move(name, new_home);
  }

  [[nodiscard]] std::string faults() const {
    std::string all;
    for (const auto& record : std::filesystem::directory_iterator(records.path()))
      all += test::fault_in(record);
    return all;
  }

  std::mt19937_64 random{test::seed()};
  int backups = 0;
  const Network network{agent_count + 1};
  test::ScratchDir scratch;
  test::ScratchDir records;
  std::optional<test::Child> server;
  std::unique_ptr<resource::Client> client;
  std::array<std::optional<test::Agent>, agent_count> agents;
};

TEST_F(Machines, no_fault_lets_two_copies_of_a_process_live_at_once) {
  constexpr int kinds = static_cast<int>(Fault::count);
  constexpr int short_rounds = 3;
  std::vector<std::pair<Fault, bool>> rounds;
  rounds.reserve(kinds + short_rounds);
  for (int i = 0; i < kinds + short_rounds; ++i) {
    rounds.emplace_back(
        static_cast<Fault>(i < kinds ? i : static_cast<int>(random() % (kinds - 1))), i < kinds);
  }
  std::ranges::shuffle(rounds, random);
  for (const auto& [fault, is_long] : rounds) {
    const std::string name = movables[random() % movables.size()];
    SCOPED_TRACE(fmt::format("fault {} on {}, {}", static_cast<int>(fault), name,
                             is_long ? "long" : "short"));
    strike(fault, name, is_long);
    ASSERT_EQ(faults(), "");
    await_health();
    ASSERT_EQ(faults(), "");
  }
  EXPECT_EQ(test::stretches_in(records / "pinned").size(), 1) << "what could not move was stopped";
}

// Keelson has no switch for this. The test forges renewals in the file that the shims read.
TEST_F(Machines, with_fencing_switched_off_the_same_check_finds_two_copies) {
  const std::string name = movables[0];
  const size_t victim = machine_of(name);
  const std::jthread forger(
      [path = agents[victim]->data_dir() / "node/lease"](const std::stop_token& stop) {
        while (!stop.stop_requested() &&
               shim::write_lease(path, {0, shim::boot_millis() + 600'000, 0})) {
          std::this_thread::sleep_for(milliseconds(20));
        }
      });
  network.cut(victim);
  EXPECT_TRUE(eventually([&] { return !test::fault_in(records / name).empty(); }));
  EXPECT_THAT(test::fault_in(records / name), testing::HasSubstr("two copies"));
}

}  // namespace
}  // namespace keelson::node
