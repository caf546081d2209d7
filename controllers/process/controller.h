// controllers/process/controller.h: keeps a machine's programs as its Processes describe them.
#pragma once
#include <map>
#include <memory>
#include <string>

#include "controllers/node/identity.h"
#include "controllers/process/machine.h"
#include "controllers/process/plan.h"
#include "controllers/runtime/controller.h"

namespace keelson::process {

// The machine, as one node. It does not change once the controller is set up.
struct Host {
  ProcessOptions options;
  node::Identity identity;
  std::shared_ptr<Machine> machine;
  std::shared_ptr<Departures> departures = {};  // May be null.
  std::map<std::string, std::string> variables = {};
};

class MachineController : public controllers::Controller<Process, Measured, Action> {
 public:
  using Controller::Controller;
  virtual void report_soon() = 0;
};

[[nodiscard]] std::shared_ptr<MachineController> make_controller(std::shared_ptr<Host> host);

}  // namespace keelson::process
