// bench/resource/contenders.h: the two control planes that are compared, each on new directories
// with default flags.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "bench/support/servers.h"

namespace keelson::bench {

// Ready to serve once it is made, and stopped when it is destroyed.
struct ControlPlane {
  std::string url;
  std::string token;
  net::TlsClientOptions tls;
  std::vector<int> pids;
  double startup_milliseconds = 0;
  std::shared_ptr<void> processes;
  // Makes the command for these words, in the plane's own command-line client.
  std::function<test::Command(std::vector<std::string>)> command;

  [[nodiscard]] double resident_mebibytes() const;
  void await_quiet() const;
};

[[nodiscard]] ControlPlane start_keelson(std::vector<std::string> flags = {});
// etcd and kube-apiserver, which are all that the startup time covers; and if asked, the
// controller manager, whose work `keelson serve` also does.
[[nodiscard]] ControlPlane start_kubernetes(bool with_controller_manager,
                                            Contender store = Contender::etcd);

}  // namespace keelson::bench
