// bench/resource/contenders.h: the two control planes that are compared, each on new directories
// with default flags.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "api/net/tls.h"

namespace keelson::bench {

// Ready to serve once it is made, and stopped when it is destroyed.
struct ControlPlane {
  std::string url;
  std::string token;
  net::TlsClientOptions tls;
  std::vector<int> pids;
  double startup_milliseconds = 0;
  std::shared_ptr<void> processes;

  [[nodiscard]] double resident_mebibytes() const;
  void await_quiet() const;
};

[[nodiscard]] ControlPlane start_keelson();
// etcd and kube-apiserver, which are all that the startup time covers; and if asked, the
// controller manager, whose work `keelson serve` also does.
[[nodiscard]] ControlPlane start_kubernetes(bool with_controller_manager);

}  // namespace keelson::bench
