// Services and Autoscalers on the real binary, with dig, wrk, curl, kubectl and glibc's resolver.
#include <absl/strings/str_replace.h>
#include <gmock/gmock.h>

#include <set>

#include "tests/support/agent/agent.h"
#include "tests/support/check.h"
#include "tests/support/process/pids.h"

namespace keelson::test {
namespace {

using resource::Json;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::UnorderedElementsAre;

constexpr const char* web_servers = "_http._tcp.web.default.keelson.internal";

// Each request takes 50 ms, and SIGTERM cuts off those that are under way.
std::string web_set(int replicas, const std::string& version) {
  return fmt::format(R"(---
apiVersion: keelson.dev/v1
kind: ProcessSet
metadata: {{name: web}}
spec:
  replicas: {}
  minReadySeconds: 0
  template:
    command: ["{}", drill-helper, web, {}, "50"]
    ports: [{{name: http}}]
    readinessProbe: {{tcpSocket: {{port: http, host: $(KEELSON_NODE_ADDRESS)}}, timeoutSeconds: 30}}
)",
                     replicas, keelson_binary().native(), version);
}

std::string web_service(int port) {
  return fmt::format(R"(---
apiVersion: keelson.dev/v1
kind: Service
metadata: {{name: web}}
spec:
  selector: {{keelson.dev/set: web}}
  ports: [{{name: http, port: {}}}]
  connectTimeoutSeconds: 60
)",
                     port);
}

void apply_and_wait(const Plane& plane, const std::string& manifests) {
  run_ok(plane.keelson({"apply", "-f", "-", "--wait"}, manifests));
}

Json status_of(const Plane& plane, const std::string& plural, const std::string& name) {
  const auto object = plane.client()->get({{"keelson.dev", "v1", plural}, "default", name});
  return must(Result<Json>(object)).value("status", Json::object());
}

std::string dig(const std::string& server, const std::vector<std::string>& words) {
  const size_t colon = server.rfind(':');
  Command command{.words = {"dig", "@" + server.substr(0, colon), "-p", server.substr(colon + 1)}};
  command.words.insert(command.words.end(), words.begin(), words.end());
  return run(command).out;
}

// Waits until the proxy at `host` gives these answers, and no others.
bool comes_to_answer(const std::string& host, int port, const std::set<std::string>& wanted) {
  Command curl{.words = {"curl", "-s", "--noproxy", "*", "-w", "\n", "-H", "Connection: close"}};
  curl.words.insert(curl.words.end(), 2 * wanted.size(), fmt::format("http://{}:{}/", host, port));
  return eventually([&] {
    const std::vector<std::string> lines = lines_of(run(curl).out);
    return std::set(lines.begin(), lines.end()) == wanted;
  });
}

class Wrk {
 public:
  Wrk(const std::string& host, int port)
      : child_({.words = {"wrk", "-t1", "-c8", "-d600s", "--timeout", "60s", "-H",
                          "Connection: close", fmt::format("http://{}:{}/", host, port)}}) {}

  void expect_no_failure() {
    child_.stop(SIGINT);
    EXPECT_THAT(child_.out(), testing::ContainsRegex("[1-9][0-9]+ requests in"));
    EXPECT_THAT(child_.out(), Not(HasSubstr("Socket errors")));
    EXPECT_THAT(child_.out(), Not(HasSubstr("Non-2xx")));
  }

 private:
  Child child_;
};

TEST(RealService, dig_resolves_it_over_udp_and_tcp) {
  const Plane plane;
  apply_and_wait(plane, web_set(10, "v1") + web_service(0));
  const std::string dns =
      run_ok(plane.kubectl({"get", "svc", "web", "-o", "jsonpath={.status.dns}"}));
  EXPECT_EQ(run_ok(plane.keelson({"exec", "web-0", "--", "printenv", "KEELSON_DNS"})), dns + "\n");
  EXPECT_TRUE(
      eventually([&] { return lines_of(dig(dns, {"+short", web_servers, "SRV"})).size() == 10; }));

  const std::string name = "web.default.keelson.internal";
  EXPECT_THAT(dig(dns, {name, "AAAA"}),
              testing::AllOf(HasSubstr("status: NOERROR"), HasSubstr("ANSWER: 0, AUTHORITY: 1")));
  EXPECT_EQ(dig(dns, {"+short", name}), "127.0.0.1\n");
  EXPECT_THAT(dig(dns, {"nope.default.keelson.internal"}), HasSubstr("status: NXDOMAIN"));
  EXPECT_EQ(dig(dns, {"+short", "+tcp", "WEB-7." + name}), "127.0.0.1\n");
  EXPECT_THAT(dig(dns, {"example.com"}), HasSubstr("status: REFUSED"));
  EXPECT_THAT(dig(dns, {"+edns=1", "+noednsnegotiation", name}), HasSubstr("status: BADVERS"));
  EXPECT_THAT(dig(dns, {"+noedns", web_servers, "SRV"}),
              testing::AllOf(HasSubstr("Truncated, retrying in TCP"), HasSubstr("ANSWER: 10,")));
  const int port = status_of(plane, "processes", "web-3")["ports"][0]["port"];
  EXPECT_EQ(dig(dns, {"+short", "_http._tcp.web-3." + name, "SRV"}),
            fmt::format("0 1 {} web-3.{}.\n", port, name));
}

TEST(RealService, a_rolling_update_under_http_load_fails_no_request) {
  const Plane plane;
  const int port = free_port();
  apply_and_wait(plane, web_set(3, "v1") + web_service(port));
  Wrk load("127.0.0.1", port);
  apply_and_wait(plane, web_set(3, "v2"));
  apply_and_wait(plane, web_set(1, "v2"));
  // With one replica, connections wait for its successor.
  apply_and_wait(plane, web_set(1, "v3"));
  EXPECT_TRUE(comes_to_answer("127.0.0.1", port, {"web-0 v3"}));
  load.expect_no_failure();
}

TEST(RealService, the_example_serves_and_grows_under_load) {
  const Plane plane;
  const int port = free_port();
  apply_and_wait(plane, absl::StrReplaceAll(read_file(source_dir() / "examples/web/web.yaml"),
                                            {{"8080", std::to_string(port)},
                                             {"Seconds: 5", "Seconds: 1"},
                                             {"cpu: 250m", "cpu: 40m"}}));
  const auto ready = [&] { return status_of(plane, "services", "web")["readyReplicas"]; };
  EXPECT_TRUE(eventually([&] { return ready() >= 2; }));
  EXPECT_THAT(
      run_ok({.words = {"curl", "-s", "--noproxy", "*", fmt::format("127.0.0.1:{}", port)}}),
      testing::MatchesRegex("web-[0-9], version 1\n"));
  Wrk load("127.0.0.1", port);
  EXPECT_TRUE(eventually([&] { return ready() == 4; }));
  load.expect_no_failure();
}

// Three nodes on one machine, told apart by their loopback addresses.
class AcrossNodes : public testing::Test {
 protected:
  [[nodiscard]] std::vector<std::string> flags_for(const std::string& address) const {
    return {"--address", address, "--service-address", address, "--dns-listen", dns_at(address)};
  }
  [[nodiscard]] std::string dns_at(const std::string& address) const {
    return fmt::format("{}:{}", address, dns_port);
  }
  void SetUp() override {
    ASSERT_TRUE(eventually([&] {
      return plane.client()->list({"keelson.dev", "v1", "nodes"}).value().items.size() >= 3;
    }));
  }
  void TearDown() override {
    EXPECT_EQ(run(plane.keelson({"delete", "processset", "web"})).code, 0);
    EXPECT_TRUE(eventually([&] {
      return plane.client()->list({"keelson.dev", "v1", "processes"}).value().items.empty();
    }));
  }

  const int dns_port = free_port();
  const int port = free_port();
  const Plane plane;
  const Agent second{plane, "second", flags_for("127.0.0.2")};
  Agent third{plane, "third", flags_for("127.0.0.3")};
};

TEST_F(AcrossNodes, each_node_reaches_and_names_every_replica_through_a_rolling_update) {
  apply_and_wait(plane, web_set(3, "v1") + web_service(port));
  std::vector<std::string> addresses;
  for (const std::string host : {"127.0.0.1", "127.0.0.2", "127.0.0.3"}) {
    EXPECT_TRUE(comes_to_answer(host, port, {"web-0 v1", "web-1 v1", "web-2 v1"})) << host;
  }
  for (const std::string name : {"web-0", "web-1", "web-2"}) {
    addresses.push_back(
        dig(dns_at("127.0.0.3"), {"+short", name + ".web.default.keelson.internal"}));
  }
  EXPECT_THAT(addresses, UnorderedElementsAre("127.0.0.1\n", "127.0.0.2\n", "127.0.0.3\n"));
  EXPECT_EQ(dig(dns_at("127.0.0.2"), {"+short", "web.default.keelson.internal"}), "127.0.0.2\n");

  Wrk load("127.0.0.2", port);
  apply_and_wait(plane, web_set(3, "v2"));
  load.expect_no_failure();
  EXPECT_TRUE(comes_to_answer("127.0.0.2", port, {"web-0 v2", "web-1 v2", "web-2 v2"}));

  // An agent says which port it cannot have, and takes that back.
  third.stop();
  const std::string stranger_code = R"(import socket, sys, time
taken = socket.create_server(("127.0.0.3", int(sys.argv[1])))
print("listening", flush=True)
time.sleep(600))";
  Child stranger({.words = {"/usr/bin/python3", "-c", stranger_code, std::to_string(port)}});
  ASSERT_TRUE(stranger.prints("listening"));
  third.start();
  const auto conditions = [&] { return status_of(plane, "services", "web")["conditions"].dump(); };
  EXPECT_TRUE(eventually([&] { return conditions().find("on node third") != std::string::npos; }));
  stranger.stop();
  EXPECT_TRUE(eventually([&] { return conditions().find("False") == std::string::npos; }));
}

TEST_F(AcrossNodes, an_autoscaler_measures_replicas_on_agents) {
  run_ok(plane.kubectl({"label", "nodes.keelson.dev", "second", "third", "role=worker"}));
  plane.apply(fmt::format(R"(
apiVersion: keelson.dev/v1
kind: ProcessSet
metadata: {{name: web}}
spec:
  template:
    command: ["{}", drill-helper, burn, "{}"]
    nodeSelector: {{role: worker}}
    requests: {{cpu: 20m}}
---
apiVersion: keelson.dev/v1
kind: Autoscaler
metadata: {{name: web}}
spec: {{scaleTargetRef: {{name: web}}, maxReplicas: 2, periodSeconds: 1, warmUpSeconds: 0}}
)",
                          keelson_binary().native(),
                          write_file(plane.scratch() / "millicores", "100").native()));
  EXPECT_TRUE(eventually([&] {
    Json status = status_of(plane, "autoscalers", "web");
    return status["measuredReplicas"] == 2 && status["reason"] == "AtMaximum";
  }));
  EXPECT_THAT((std::set<Json>{status_of(plane, "processes", "web-0")["node"],
                              status_of(plane, "processes", "web-1")["node"]}),
              ElementsAre("second", "third"));
}

// In a network and a mount namespace of its own, so that port 53 and resolv.conf are the test's.
// The server listens on all of its addresses, and must reply from the one that was asked.
TEST(RealService, an_unchanged_program_reaches_a_replica_by_name_through_resolv_conf) {
  const ScratchDir scratch;
  write_file(scratch / "web.yaml",
             absl::StrReplaceAll(web_set(2, "v1"), {{"{name: http}", "{name: http, port: 7000}"}}) +
                 web_service(80));
  write_file(scratch / "resolv.conf", "nameserver 127.0.0.153\nsearch default.keelson.internal\n");
  const std::string script = R"(
    set -e
    ip link set lo up
    mount --bind resolv.conf /etc/resolv.conf
    "$0" serve --dns-listen 0.0.0.0:53 2> log &
    until grep -qs ^ready log; do sleep 0.1; done
    "$0" apply -f web.yaml --wait > /dev/null
    ask() { "$0" exec web-0 -- curl -sS -w '\n' "$1"; }
    ask http://web-1.web:7001/
    ask http://web-0.web.default.keelson.internal:7000/
    ask http://web/ | cut -d ' ' -f 2
  )";
  const Finished finished =
      run({.words = {"unshare", "--map-root-user", "--net", "--mount", "--pid", "--fork",
                     "--kill-child", "--mount-proc", "sh", "-c", script, keelson_binary()},
           .environment = {{"KEELSON_DATA_DIR", scratch / "data"}},
           .directory = scratch.path()});
  EXPECT_THAT(lines_of(finished.out), ElementsAre("web-1 v1", "web-0 v1", "v1"))
      << finished.err << read_file(scratch / "log");
}

}  // namespace
}  // namespace keelson::test
