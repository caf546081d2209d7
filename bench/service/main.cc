// Times the proxy of a real `keelson serve` beside HAProxy in TCP mode, before the same replicas.
#include <algorithm>
#include <array>
#include <thread>

#include "api/net/socket.h"
#include "bench/service/loads.h"
#include "bench/support/program.h"
#include "bench/support/servers.h"
#include "bench/support/table.h"
#include "tests/support/plane/plane.h"

namespace keelson::bench {
namespace {

constexpr const char* haproxy = "/usr/sbin/haproxy";

// Each replica is an HAProxy too, as the quickest HTTP server at hand.
constexpr const char* replica_config = R"(
global
  nbthread 1
  maxconn 2000
frontend web
  mode http
  timeout client 1m
  bind 127.0.0.1:{port}
  http-request return status 200 content-type text/plain string "Hello, world"
)";

constexpr const char* replica_manifest = R"(---
apiVersion: keelson.dev/v1
kind: Process
metadata: {{name: web-{port}, labels: {{app: web}}}}
spec:
  command: [{haproxy}, -db, -f, "{config}"]
  ports: [{{name: http, port: {port}}}]
  limits: {{openFiles: 4096}}
  readinessProbe: {{tcpSocket: {{port: http}}}}
  terminationGracePeriodSeconds: 0
)";

constexpr const char* service_manifest = R"(---
apiVersion: keelson.dev/v1
kind: Service
metadata: {{name: web}}
spec:
  selector: {{app: web}}
  ports: [{{name: http, port: {http}}}, {{name: bulk, port: {bulk}, targetPort: {fountain}}}]
)";

// HAProxy is told to splice where there is bulk, and only there.
constexpr const char* proxy_config = R"(
global
  nbthread {threads}
  maxconn 2000
defaults
  mode tcp
  balance roundrobin
  timeout connect 5s
  timeout client 1m
  timeout server 1m
listen web
  bind 127.0.0.1:{http}
  server first 127.0.0.1:{first}
  server second 127.0.0.1:{second}
listen bulk
  option splice-response
  bind 127.0.0.1:{bulk}
  server fountain 127.0.0.1:{fountain}
)";

struct Settings {
  int rounds = 3;
  int seconds = 2;
  int connections = 64;
  int haproxy_threads =
      static_cast<int>(std::clamp(std::thread::hardware_concurrency() / 2, 1U, 8U));
};

struct Front {
  int http = test::free_port();
  int bulk = test::free_port();
  int pid = 0;
};

void await_port(int port) {
  const net::Clock::time_point deadline = net::Clock::now() + std::chrono::seconds(30);
  while (!net::connect_socket({.host = "127.0.0.1", .port = static_cast<uint16_t>(port)}, deadline,
                              {})) {
    if (net::Clock::now() > deadline) throw std::runtime_error("HAProxy does not listen");
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

void compare_proxies(const Program& program, const Settings& settings) {
  using fmt::arg;
  const Fountain fountain;
  const std::array<int, 2> replicas = {test::free_port(), test::free_port()};

  test::Plane plane;
  const Front ours{.pid = plane.child().pid()};
  std::string manifests = fmt::format(service_manifest, arg("http", ours.http),
                                      arg("bulk", ours.bulk), arg("fountain", fountain.port()));
  for (const int port : replicas) {
    const auto config = test::write_file(plane.scratch() / fmt::format("{}.cfg", port),
                                         fmt::format(replica_config, arg("port", port)));
    manifests += fmt::format(replica_manifest, arg("port", port), arg("haproxy", haproxy),
                             arg("config", config.native()));
  }
  test::run_ok(plane.keelson({"apply", "-f", "-", "--wait"}, manifests));

  Front theirs;
  const std::string config =
      fmt::format(proxy_config, arg("threads", settings.haproxy_threads), arg("http", theirs.http),
                  arg("bulk", theirs.bulk), arg("first", replicas[0]), arg("second", replicas[1]),
                  arg("fountain", fountain.port()));
  const test::Child peer(
      {.words = {haproxy, "-db", "-f", test::write_file(plane.scratch() / "proxy.cfg", config)}});
  theirs.pid = peer.pid();
  await_port(theirs.http);

  const Table table("HAProxy");
  const auto compare = [&](const Row& row, const std::function<Measured(const Front&)>& load) {
    const auto through = [&](const Front& front) {
      return [&] { return with_cpu({front.pid}, [&] { return load(front); }); };
    };
    table.compare(row, settings.rounds, through(ours), through(theirs));
  };
  const auto compare_http = [&](const char* name, int connections, bool reconnects) {
    compare({fmt::format("{}, {} at once", name, connections)}, [&](const Front& front) {
      return run_wrk({front.http, connections, settings.seconds, reconnects});
    });
  };
  if (program.wants("small")) {
    compare_http("Small requests", 1, false);
    compare_http("Small requests", settings.connections, false);
  }
  if (program.wants("connections")) compare_http("New connections", settings.connections, true);
  if (!program.wants("bulk")) return;
  for (const int streams : {1, 8}) {
    compare({fmt::format("Bulk, {} at once", streams), "MiB/s"}, [&](const Front& front) {
      return fountain.drink_through(front.bulk, streams, settings.seconds);
    });
  }
}

}  // namespace
}  // namespace keelson::bench

int main(int argc, char** argv) {
  using namespace keelson::bench;
  Settings settings;
  Program program("Times the proxy of a Service beside HAProxy.",
                  "bench_service --rows bulk --rounds 5");
  program.flag("--rounds", settings.rounds, "Turns that each proxy takes");
  program.flag("--seconds", settings.seconds, "The length of a turn");
  program.flag("--connections", settings.connections, "Open at once, up to 1,000");
  program.flag("--haproxy-threads", settings.haproxy_threads, "By default, as many as Keelson's");
  program.rows({"small", "connections", "bulk"});
  return program.run(argc, argv, [&] { compare_proxies(program, settings); });
}
