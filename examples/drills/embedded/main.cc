// `keelson drill` for a controller of your own:
//   file_keeper_drill run examples/drills/embedded/file-keeper.yaml
#include "examples/tutorial/file_keeper.h"
#include "tools/drill/command/program.h"

int main(int argc, char** argv) {
  keelson::drill::Registry registry = keelson::drill::standard_registry();
  registry.controllers = [](const keelson::Path& world) -> keelson::controllers::Controllers {
    return {std::make_shared<keelson::controllers::FileKeeper>(world)};
  };
  return keelson::drill::run_program(argc, argv, registry);
}
