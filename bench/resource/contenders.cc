#include "bench/resource/contenders.h"

#include <chrono>

#include "bench/support/servers.h"
#include "tests/support/plane/plane.h"

namespace keelson::bench {
namespace {

double milliseconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

struct Kubernetes {
  KvServer etcd{Contender::etcd};
  test::KubeApiserver apiserver{etcd.process.url()};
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

ControlPlane start_keelson() {
  const auto start = std::chrono::steady_clock::now();
  const auto plane = std::make_shared<test::Plane>();
  const double startup = milliseconds_since(start);
  return {plane->url(),           plane->token(), {.ca_pem = test::read_file(plane->ca_file())},
          {plane->child().pid()}, startup,        plane};
}

ControlPlane start_kubernetes(bool with_controller_manager) {
  const auto start = std::chrono::steady_clock::now();
  const auto cluster = std::make_shared<Kubernetes>();
  const double startup = milliseconds_since(start);
  test::KubeApiserver& server = cluster->apiserver;
  std::vector<int> pids{cluster->etcd.process.child().pid(), server.child().pid()};
  if (with_controller_manager) {
    server.start_controller_manager();
    pids.push_back(server.controller_manager().pid());
  }
  return {server.url(), server.token(), {.ca_pem = test::read_file(server.certificate())},
          pids,         startup,        cluster};
}

}  // namespace keelson::bench
