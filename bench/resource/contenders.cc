#include "bench/resource/contenders.h"

#include "tests/support/plane/plane.h"

namespace keelson::bench {
namespace {

struct Kubernetes {
  explicit Kubernetes(Contender contender) : store(contender) {}

  KvServer store;
  test::KubeApiserver apiserver{store.process.url()};
};

}  // namespace

double ControlPlane::resident_mebibytes() const {
  double total = 0;
  for (const int pid : pids) total += bench::resident_mebibytes(pid);
  return total;
}

void ControlPlane::await_quiet() const {
  for (const int pid : pids) bench::await_quiet(pid);
}

ControlPlane start_keelson(std::vector<std::string> flags) {
  std::shared_ptr<test::Plane> plane;
  const Measured startup = milliseconds_of([&] { plane = std::make_shared<test::Plane>(flags); });
  const auto command = [plane](std::vector<std::string> words) {
    words.insert(words.begin(), test::keelson_binary());
    words.insert(words.end(), {"--kubeconfig", plane->kubeconfig()});
    return test::Command{std::move(words)};
  };
  return {plane->url(),
          plane->token(),
          {.ca_pem = test::read_file(plane->ca_file())},
          {plane->child().pid()},
          startup.value,
          plane,
          command};
}

ControlPlane start_kubernetes(bool with_controller_manager, Contender store) {
  std::shared_ptr<Kubernetes> cluster;
  const Measured startup = milliseconds_of([&] { cluster = std::make_shared<Kubernetes>(store); });
  test::KubeApiserver& server = cluster->apiserver;
  std::vector<int> pids{cluster->store.pid(), server.child().pid()};
  if (with_controller_manager) {
    server.start_controller_manager();
    pids.push_back(server.controller_manager().pid());
  }
  const auto command = [&server](std::vector<std::string> words) {
    if (words.front() == "apply") words.emplace_back("--server-side");  // As Keelson's always is.
    return server.kubectl(words);
  };
  return {server.url(), server.token(), {.ca_pem = test::read_file(server.certificate())},
          pids,         startup.value,  cluster,
          command};
}

}  // namespace keelson::bench
