// A real server with many simulated nodes: joining, placing, starting, heartbeats and memory.
#include <algorithm>
#include <deque>
#include <stdexcept>
#include <utility>

#include "api/access/access.h"
#include "api/client/remote_client.h"
#include "bench/nodes/simulated_node.h"
#include "bench/support/program.h"
#include "bench/support/servers.h"
#include "bench/support/table.h"
#include "controllers/process/kind.h"
#include "tests/support/check.h"
#include "tools/daemon/daemon.h"

namespace keelson::bench {
namespace {

using resource::Json;

struct Settings {
  int nodes = 1000;
  int processes = 20'000;
  double seconds = 10;
};

template <typename T>
T must_reply(resource::Reply<T> reply) {
  return test::must(Result<T>(std::move(reply)));
}

class Fleet {
 public:
  Fleet() {
    if (!server_.prints("ready: ")) throw std::runtime_error(server_.err());
    owner_ = test::must(client::Connection::open({.data_dir = scratch_ / "data"}));
    client_ = client::make_client(owner_);
  }
  ~Fleet() {
    for (SimulatedNode& node : nodes_) node.request_stop();
  }
  Fleet(const Fleet&) = delete;
  Fleet& operator=(const Fleet&) = delete;

  [[nodiscard]] Measured memory() const { return {resident_mebibytes(server_.pid())}; }
  [[nodiscard]] Measured peak_memory() const { return {peak_resident_mebibytes(server_.pid())}; }

  Measured join(int count) {
    return timed(count, tally_.accepted, [&] {
      for (int number = 0; number < count; ++number) {
        const std::string name = fmt::format("node-{}", number);
        const Json made = must_reply(
            owner_->post(std::string(access::tokens_path), {{"name", name}, {"role", "node"}}));
        const access::Credential credential = test::must(
            access::join({scratch_ / name, resource::Role::node, {url_}, made.at("token")}));
        nodes_.emplace_back(url_, credential, tally_);
      }
    });
  }

  // From the first creation until the last Process has reached its node. They come in sets of 100
  // that are to be spread, and each set shares a Secret.
  Measured place(int count) {
    constexpr int set_size = 100;
    return timed(count, tally_.placed, [&] {
      for (int first = 0; first < count; first += set_size) {
        const std::string set = fmt::format("set-{}", first / set_size);
        resource::Commit commit;
        commit.writes.push_back(resource::Write::create(
            resource::types::secrets(), {{"metadata", {{"name", set}, {"namespace", "default"}}}}));
        for (int number = first; number < std::min(count, first + set_size); ++number) {
          commit.writes.push_back(resource::Write::create(controllers::type_of<process::Process>(),
                                                          replica(set, number)));
        }
        must_reply(client_->commit(std::move(commit)));
      }
    });
  }

  Measured start(int count) {
    return timed(count, tally_.started, [&] { tally_.may_start = true; });
  }

  struct Quiet {
    Measured heartbeats;
    Measured core_percent;
    Measured revisions;
  };
  // All that the server does while nothing changes, the watches' upkeep included.
  Quiet idle(double seconds) {
    std::this_thread::sleep_for(std::chrono::seconds(3));
    take_heartbeats();
    const Revision before = head();
    const net::Duration cpu_before = cpu_time(server_.pid());
    std::this_thread::sleep_for(duration_of(seconds));
    const net::Duration cpu = cpu_time(server_.pid()) - cpu_before;
    Quiet quiet{summarise(take_heartbeats(), duration_of(seconds)),
                {milliseconds_in(cpu) / seconds / 10},
                {static_cast<double>(head().value - before.value)}};
    quiet.heartbeats.cpu = cpu / std::max<int64_t>(quiet.heartbeats.requests, 1);
    return quiet;
  }

 private:
  static Json replica(const std::string& set, int number) {
    return {{"metadata",
             {{"name", fmt::format("replica-{}", number)},
              {"namespace", "default"},
              {"labels", {{process::spread_label, set}}}}},
            {"spec",
             {{"command", {"false"}},
              {"nodeSelector", {{"pool", "simulated"}}},
              {"requests", {{"cpu", "100m"}, {"memory", "64Mi"}}},
              {"envFrom", Json::array({{{"secretRef", {{"name", set}}}}})}}}};
  }

  Measured timed(int count, const std::atomic<int64_t>& done, const std::function<void()>& begin) {
    const net::Duration cpu_before = cpu_time(server_.pid());
    const double milliseconds =
        milliseconds_of([&] {
          begin();
          const auto is_done = [&] {
            check_nodes();
            return done >= count;
          };
          if (!test::eventually(is_done, std::chrono::minutes(10))) {
            throw std::runtime_error(fmt::format("only {} of {} got there", done.load(), count));
          }
        }).value;
    return {.value = count * 1000.0 / milliseconds,
            .requests = count,
            .cpu = (cpu_time(server_.pid()) - cpu_before) / count};
  }

  void check_nodes() {
    const std::lock_guard lock(tally_.mutex);
    if (!tally_.failure.empty()) throw std::runtime_error(tally_.failure);
  }
  std::vector<net::Duration> take_heartbeats() {
    check_nodes();
    const std::lock_guard lock(tally_.mutex);
    return std::exchange(tally_.heartbeats, {});
  }
  Revision head() { return must_reply(client_->list(resource::types::namespaces())).version; }

  test::ScratchDir scratch_;
  const std::string address_ = fmt::format("127.0.0.1:{}", test::free_port());
  const std::string url_ = "https://" + address_;
  test::Child server_{{.words = {test::keelson_binary(), "serve", "--data-dir", scratch_ / "data",
                                 "--listen", address_}}};
  std::shared_ptr<client::Connection> owner_;
  std::unique_ptr<resource::Client> client_;
  Tally tally_;
  std::deque<SimulatedNode> nodes_;
};

void measure_fleet(const Settings& settings) {
  cli::raise_open_file_limit();
  const Table table("");
  const auto memory_row = [](std::string name) { return Row{std::move(name), "MiB", 0, true}; };
  Fleet fleet;
  table.add({fmt::format("joins, one at a time, of {} nodes", settings.nodes)},
            {fleet.join(settings.nodes)});
  table.add(memory_row("server memory with the nodes"), {fleet.memory()});
  table.add({fmt::format("placements of {} processes", settings.processes)},
            {fleet.place(settings.processes)});
  table.add({"starts: finalizer, claim and status"}, {fleet.start(settings.processes)});
  const Fleet::Quiet quiet = fleet.idle(settings.seconds);
  table.add({"heartbeats"}, {quiet.heartbeats});
  table.add({"server CPU while idle", "% of a core", 0, true}, {quiet.core_percent});
  table.add({"writes to the store while idle", "commits", 0, true}, {quiet.revisions});
  table.add(memory_row("server memory with the processes"), {fleet.memory()});
  table.add(memory_row("server memory at its peak"), {fleet.peak_memory()});
}

}  // namespace
}  // namespace keelson::bench

int main(int argc, char** argv) {
  using namespace keelson::bench;
  Settings settings;
  Program program(
      "Measures a server with many simulated nodes, each with its own credential and watches.",
      "bench_nodes --nodes 100 --processes 2000");
  program.flag("--nodes", settings.nodes, "Each takes eight connections");
  program.flag("--processes", settings.processes, "To be placed on them");
  program.flag("--seconds", settings.seconds, "How long to measure heartbeats");
  return program.run(argc, argv, [&] { measure_fleet(settings); });
}
