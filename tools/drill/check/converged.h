// tools/drill/check/converged.h: judges whether controllers have done their work, and left nothing
// running that no object asks for.
#pragma once
#include "controllers/shim/proc.h"
#include "store/files.h"
#include "tools/drill/report/report.h"

namespace keelson::resource {
class Client;
}

namespace keelson::drill {

// A server or an agent that runs Processes.
struct MachineSight {
  std::string name;
  Path data_dir;
  int server_pid = 0;
  std::vector<shim::Identity> processes;  // All that it has started and that live, orphans too.
};

// One look, with the verdict "controllers". Controllers take time, so look again until it passes.
// Give every machine on which a stored Process may run.
[[nodiscard]] Verdict check_converged(resource::Client& client,
                                      const std::vector<MachineSight>& machines);

}  // namespace keelson::drill
