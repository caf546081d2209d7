// controllers/service/services.h: the Services of one machine. docs/services.md is the manual.
//
// The parts share the machine's DNS server and proxy, which stop when the last part is destroyed.
#pragma once
#include <filesystem>
#include <memory>
#include <string>

#include "controllers/service/options.h"
#include "store/result.h"

namespace keelson::controllers {
class Reconciler;
}
namespace keelson::process {
class Processes;
}  // namespace keelson::process

namespace keelson::service {

struct Services {
  // For the leader: lists each Service's replicas and ports in its status.
  std::shared_ptr<controllers::Reconciler> controller;
  // For every machine: serves what the status says. It reads only Services.
  std::shared_ptr<controllers::Reconciler> gateway;
};

// Starts nothing. Tells `processes` how its replicas leave, and gives them KEELSON_DNS, so call it
// before `Runtime::create`.
[[nodiscard]] Result<Services> open_services(const ServiceOptions& options,
                                             const std::filesystem::path& data_dir,
                                             process::Processes& processes);

}  // namespace keelson::service
