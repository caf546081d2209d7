// Runs drills against this appliance's controller: appliance-drill run names.yaml
#include "hosts.h"
#include "tools/drill/command/program.h"

int main(int count, char** words) {
  keelson::drill::Registry registry = keelson::drill::standard_registry();
  registry.controllers = [](const keelson::Path& world) {
    return appliance::sdk::Controllers{std::make_shared<appliance::Hosts>(world)};
  };
  return keelson::drill::run_program(count, words, registry);
}
