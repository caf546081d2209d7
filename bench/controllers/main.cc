// Runs a controller on Keelson beside Kubernetes' ReplicaSet controller, and times cascades.
#include "api/yaml/yaml.h"
#include "bench/controllers/cascade.h"
#include "bench/controllers/parents.h"
#include "bench/controllers/replica_controller.h"
#include "bench/support/program.h"
#include "bench/support/servers.h"
#include "bench/support/table.h"
#include "controllers/plane/control_plane.h"
#include "tests/support/check.h"

namespace keelson::bench {
namespace {

struct Settings {
  int rounds = 3;
  int parents = 20'000;
  int peer_parents = 1000;
  int in_flight = 64;
  int dependents = 100'000;
  bool alone = false;
};

// What `keelson serve` opens, with one more controller.
struct EmbeddedPlane {
  [[nodiscard]] ParentServer server() const {
    const auto config = test::must(yaml::parse_one(test::read_file(scratch / "admin.kubeconfig")));
    return {plane->url(),
            config.at("users").at(0).at("user").at("token"),
            {.ca_pem = test::read_file(scratch / "credentials/ca.crt")},
            "bench.keelson.dev/v1",
            "/apis/bench.keelson.dev/v1"};
  }

  test::ScratchDir scratch;
  std::unique_ptr<ControlPlane> plane =
      test::must(ControlPlane::open({.data_dir = scratch.path(),
                                     .listen = "127.0.0.1:0",
                                     .controllers = {make_replica_controller()}}));
};

// With every rate limit lifted, and no controller but the one that is measured.
struct UnlimitedKubernetes {
  UnlimitedKubernetes() {
    apiserver.start_controller_manager(
        {"--controllers=replicaset-controller", "--leader-elect=false", "--kube-api-qps=1000000",
         "--kube-api-burst=1000000", "--concurrent-replicaset-syncs=64"});
  }
  [[nodiscard]] ParentServer server() const {
    return {apiserver.url(),
            apiserver.token(),
            {.ca_pem = test::read_file(apiserver.certificate())},
            "apps/v1",
            "/api/v1"};
  }
  // It goes on writing Events after the last status.
  void await_quiet() {
    bench::await_quiet(apiserver.controller_manager().pid());
    bench::await_quiet(apiserver.child().pid());
  }

  KvServer etcd{Contender::etcd};
  test::KubeApiserver apiserver{
      etcd.process.url(),
      {"--disable-admission-plugins=ServiceAccount", "--enable-priority-and-fairness=false",
       "--max-requests-inflight=0", "--max-mutating-requests-inflight=0"}};
};

void compare_parents(const Table& table, const Settings& settings) {
  const Row row{"parent, child, status", "/s", 50};
  const EmbeddedPlane keelson;
  const auto own_round = [&] {
    return run_parents(keelson.server(), settings.parents, settings.in_flight);
  };
  if (settings.alone) return table.compare(row, settings.rounds, own_round);
  UnlimitedKubernetes kubernetes;
  // Untimed, so that neither's start-up counts.
  for (const ParentServer& server : {keelson.server(), kubernetes.server()})
    run_parents(server, 20, 4);
  kubernetes.await_quiet();
  table.compare(row, settings.rounds, own_round, [&] {
    const Measured measured =
        run_parents(kubernetes.server(), settings.peer_parents, settings.in_flight);
    kubernetes.await_quiet();
    return measured;
  });
}

void time_cascades(const Table& table, const Settings& settings) {
  using resource::Propagation;
  for (const auto& [name, propagation] : {std::pair("background", Propagation::background),
                                          {"foreground", Propagation::foreground},
                                          {"orphan", Propagation::orphan}}) {
    for (const int dependents : {settings.dependents / 10, settings.dependents}) {
      const EmbeddedPlane keelson;
      const double seconds = time_cascade(keelson.plane->client(), dependents, propagation);
      table.add({fmt::format("{} deletion of {} dependents", name, dependents)},
                {{dependents / seconds}});
    }
  }
}

}  // namespace
}  // namespace keelson::bench

int main(int argc, char** argv) {
  using namespace keelson::bench;
  Settings settings;
  Program program("Compares a controller on Keelson with Kubernetes' ReplicaSet controller.",
                  "bench_controllers --rows parents --rounds 1");
  program.rows({"parents", "cascade"});
  program.flag("--rounds", settings.rounds, "Turns for each server");
  program.flag("--parents", settings.parents, "In each of Keelson's turns");
  program.flag("--peer-parents", settings.peer_parents, "In each of Kubernetes' turns");
  program.flag("--in-flight", settings.in_flight, "Requests that create parents");
  program.flag("--dependents", settings.dependents, "In the larger cascade");
  program.flag("--alone", settings.alone, "Do not start Kubernetes");
  return program.run(argc, argv, [&] {
    const Table table("Kubernetes");
    if (program.wants("parents")) compare_parents(table, settings);
    if (program.wants("cascade")) time_cascades(table, settings);
  });
}
