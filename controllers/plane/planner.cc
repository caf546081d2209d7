#include "controllers/plane/planner.h"

#include <filesystem>

#include "controllers/plane/wiring.h"

namespace keelson {
namespace {

// The runtime, with all that its controllers refer to.
struct Planner {
  Planner(PlaneOptions chosen, const Clock& clock)
      : options(std::move(chosen)), leadership(leader::sole_leadership(clock)) {}

  PlaneOptions options;
  std::unique_ptr<leader::Leadership> leadership;
  plane::Wiring wiring{options, *leadership};
  std::unique_ptr<controllers::Runtime> runtime;
};

}  // namespace

Result<std::shared_ptr<controllers::Runtime>> make_planner(PlaneOptions options,
                                                           controllers::RuntimeOptions runtime) {
  if (options.data_dir.empty()) return fail(Code::invalid_argument, "a data directory is needed");
  options.data_dir = std::filesystem::absolute(options.data_dir);
  const auto planner = std::make_shared<Planner>(std::move(options), *runtime.clock);
  KEELSON_TRY(plane::wire_all(planner->wiring));
  runtime.mode = controllers::RuntimeOptions::Mode::plan_only;
  KEELSON_LET(made, controllers::Runtime::create(planner->wiring.controllers, std::move(runtime)));
  planner->runtime = std::move(made);
  return std::shared_ptr<controllers::Runtime>(planner, planner->runtime.get());
}

}  // namespace keelson
