// Runs a controller on Keelson beside Kubernetes' ReplicaSet controller, and times cascades.
#include <CLI/CLI.hpp>

#include "api/yaml/yaml.h"
#include "bench/controllers/cascade.h"
#include "bench/controllers/parents.h"
#include "bench/controllers/replica_controller.h"
#include "bench/support/servers.h"
#include "bench/support/table.h"
#include "controllers/plane/control_plane.h"
#include "tests/support/check.h"

namespace keelson::bench {
namespace {

struct Settings {
  std::vector<std::string> rows = {"parents", "cascade"};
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

void compare_parents(const Settings& settings) {
  const EmbeddedPlane keelson;
  const auto own_round = [&] {
    return run_parents(keelson.server(), settings.parents, settings.in_flight);
  };
  if (settings.alone) {
    for (int round = 0; round < settings.rounds; ++round)
      fmt::print("{:.0f} parents a second\n", own_round().value);
    return;
  }
  UnlimitedKubernetes kubernetes;
  // Untimed, so that neither's start-up counts.
  for (const ParentServer& server : {keelson.server(), kubernetes.server()})
    run_parents(server, 20, 4);
  kubernetes.await_quiet();
  Table("Kubernetes").compare({"parent, child, status", "/s", 50}, settings.rounds, own_round, [&] {
    const Measured measured =
        run_parents(kubernetes.server(), settings.peer_parents, settings.in_flight);
    kubernetes.await_quiet();
    return measured;
  });
}

void time_cascades(const Settings& settings) {
  using resource::Propagation;
  for (const auto& [name, propagation] : {std::pair("background", Propagation::background),
                                          {"foreground", Propagation::foreground},
                                          {"orphan", Propagation::orphan}}) {
    for (const int dependents : {settings.dependents / 10, settings.dependents}) {
      const EmbeddedPlane keelson;
      const double seconds = time_cascade(keelson.plane->client(), dependents, propagation);
      fmt::print("{} deletion, {} dependents: {:.2f} s, {:.0f} a second\n", name, dependents,
                 seconds, dependents / seconds);
    }
  }
}

}  // namespace
}  // namespace keelson::bench

int main(int argc, char** argv) {
  keelson::bench::Settings settings;
  CLI::App app("Compares a controller on Keelson with Kubernetes' ReplicaSet controller.");
  app.footer("Example: bench_controllers --rows parents --rounds 1");
  app.option_defaults()->always_capture_default();
  app.add_option("--rows", settings.rows, "The rows to run")
      ->delimiter(',')
      ->check(CLI::IsMember({"parents", "cascade"}));
  app.add_option("--rounds", settings.rounds, "Turns for each server")->check(CLI::Range(1, 1000));
  app.add_option("--parents", settings.parents, "In each of Keelson's turns")
      ->check(CLI::PositiveNumber);
  app.add_option("--peer-parents", settings.peer_parents, "In each of Kubernetes' turns")
      ->check(CLI::PositiveNumber);
  app.add_option("--in-flight", settings.in_flight, "Requests that create parents")
      ->check(CLI::Range(1, 4096));
  app.add_option("--dependents", settings.dependents, "In the larger cascade")
      ->check(CLI::Range(10, 10'000'000));
  app.add_flag("--alone", settings.alone, "Do not start Kubernetes");
  CLI11_PARSE(app, argc, argv);
  try {
    keelson::bench::keep_scratch_on_disk();
    for (const std::string& row : settings.rows) {
      row == "parents" ? compare_parents(settings) : time_cascades(settings);
    }
  } catch (const std::exception& error) {
    fmt::print(stderr, "bench_controllers: {}\n", error.what());
    return 1;
  }
}
