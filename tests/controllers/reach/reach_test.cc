// Hooks and CPU time of real programs, by each of the ways that lead to them.
#include <thread>
#include <tuple>

#include "api/net/server.h"
#include "controllers/process/machine.h"
#include "controllers/reach/network.h"
#include "controllers/reach/receiver.h"
#include "tests/tools/process/fixture.h"

namespace keelson::reach {
namespace {

using namespace std::chrono_literals;
using test::code_of;
using test::eventually;
using test::must;

// An instance's reach and routes. A header stands in for the node's credential.
struct Instance {
  Instance(std::shared_ptr<Reach> local, const std::string& name,
           const std::vector<std::string>& peers)
      : network(std::move(local)) {
    must(network.connect({name, [peers](const std::string&) { return peers; }, {}, "unused"}));
    endpoint = must(server.listen({.host = "127.0.0.1"}, [this](const net::ExchangePtr& exchange) {
      const net::Request& request = exchange->request();
      if (request.path().starts_with(peer_calls_path)) return network.serve_peer(exchange);
      network.switchboard().handle(exchange, std::string(request.headers.get("node")));
    }));
  }

  [[nodiscard]] std::unique_ptr<net::HttpClient> as_node(const std::string& name) const {
    return must(net::HttpClient::create(endpoint, {.headers = {{"node", name}}}));
  }

  Network network;
  net::Loop loop;
  net::Server server{loop};
  net::Endpoint endpoint;
};

class Reached : public process::Served {
 protected:
  Reached() {
    declare("web",
            "until [ -e burn ]; do sleep 0.02; done; sh -c 'i=0; while [ $i -lt 150000 ]; do "
            "i=$((i+1)); done';"
            "echo $$ > burnt; exec sleep 600");
    const std::string uid = ready("web").metadata.uid;
    // The same program, as this machine's, another instance's, and an agent's.
    for (const char* node : {"near", "far", "agent"})
      places.push_back({{"default", "web"}, uid, node});
    EXPECT_TRUE(eventually([&] { return near.network.cpu({places.back()}).front().has_value(); }));
  }

  const std::shared_ptr<Reach> local =
      make_local_reach(must(process::Machine::open({plane.data_dir()})));
  Instance far{local, "far", {}};
  Instance near{
      local, "near", {fmt::format("http://127.0.0.1:{}", test::free_port()), far.endpoint.url()}};
  Answerer answerer{local, nullptr};
  std::optional<Receiver> agent{std::in_place, far.as_node("agent"), answerer};
  std::vector<Place> places;
};

TEST_F(Reached, a_command_gives_the_same_outcome_by_every_way) {
  for (Place place : places) {
    SCOPED_TRACE(place.node);
    Reach& reach = near.network;
    const Outcome outcome = must(
        reach.run(place, {{"sh", "-c", "cat; printf %s \"$0\"; echo oh >&2; exit 3", "\xff"}}));
    EXPECT_EQ(std::tie(outcome.exit_code, outcome.output, outcome.errors, outcome.truncated),
              std::tuple(3, "\xff", "oh\n", false));
    const Outcome flood = must(reach.run(place, {{"seq", "100000"}}));
    EXPECT_TRUE(flood.truncated && flood.output.ends_with("100000\n"));
    EXPECT_EQ(flood.output.size(), max_kept_output_bytes);
    EXPECT_EQ(code_of(reach.run(place, {{"no-such-program"}})), Code::invalid_argument);
    EXPECT_EQ(code_of(reach.run(place, {{"sleep", "600"}, 20ms})), Code::timeout);
    place.uid = "of an earlier Process";
    EXPECT_EQ(code_of(reach.run(place, {{"true"}})), Code::unavailable);
  }
}

TEST_F(Reached, calling_a_command_off_kills_its_tree) {
  for (const Place& place : places) {
    SCOPED_TRACE(place.node);
    std::jthread caller([&](const std::stop_token& stop) {
      const Command command{{"sh", "-c", "sleep 600 & echo $! > $0; wait", place.node}, 1h, stop};
      EXPECT_EQ(code_of(near.network.run(place, command)), Code::cancelled);
    });
    const auto child = test::await_pids(scratch / place.node, 1);
    caller.request_stop();
    EXPECT_TRUE(eventually([&] { return test::count_alive(child) == 0; }));
  }
}

TEST_F(Reached, cpu_time_counts_children_that_have_ended_and_names_the_run) {
  const CpuSample before = must(near.network.cpu(places).front());
  test::write_file(scratch / "burn", "");
  const auto program = test::await_pids(scratch / "burnt", 1);
  places.insert(places.begin() + 1,
                {{{"default", "other"}, "uid", "agent"}, {{"default", "web"}, "uid", "absent"}});
  const std::vector<Result<CpuSample>> samples = near.network.cpu(places);
  for (const size_t index : {0, 3, 4}) {
    const CpuSample after = must(samples.at(index));
    EXPECT_GE(after.used - before.used, 30ms);
    EXPECT_GT(after.at, before.at);
    EXPECT_EQ(after.run, before.run);
  }
  EXPECT_EQ(code_of(samples[1]), Code::unavailable);
  EXPECT_EQ(code_of(samples[2]), Code::unavailable);

  test::kill_and_wait(program.front());
  ready_after_restart("web");
  EXPECT_NE(must(near.network.cpu(places).back()).run, before.run);
}

TEST(Switchboard, a_call_can_be_taken_only_by_the_node_that_was_rung) {
  Instance instance(nullptr, "server", {});
  const auto line = must(instance.as_node("one")->open({.target = std::string(calls_path)}));
  const std::jthread caller([&] { EXPECT_TRUE(instance.network.switchboard().call("one", {})); });
  const net::ClientRequest answer{
      .target = fmt::format("{}/{}", calls_path, must(line->read_line()).value())};
  EXPECT_EQ(must(instance.as_node("two")->open_websocket(answer)).response.status, 404);
  EXPECT_EQ(must(instance.as_node("one")->open_websocket(answer)).response.status, 101);
}

}  // namespace
}  // namespace keelson::reach
