#include "tools/drill/features/sets/scaling_story.h"

#include "controllers/set/controller.h"
#include "controllers/set/kind.h"
#include "controllers/testkit/testbed.h"
#include "controllers/volume/keeper/keeper.h"
#include "controllers/volume/shelf.h"

namespace keelson::drill {
namespace {

using controllers::Context;
using controllers::Key;
using process::ProcessObject;
using volume::VolumeObject;

constexpr const char* story_node = "here";

// What outlives the controllers.
struct SimulatedMachine {
  Path disk;
  std::map<std::string, Path> running;  // The volume of each program, by its name.
};

struct Switch {
  Key program;
  std::optional<Path> on_volume;  // Nothing stops it.
};

// Stands in for the scheduler and the Process controller.
class Switcher final
    : public controllers::Controller<process::Process, std::optional<VolumeObject>, Switch> {
 public:
  explicit Switcher(SimulatedMachine& machine) : Controller("switcher"), machine_(machine) {}

  void setup(controllers::Setup& setup) override {
    setup.finalizer = process::process_finalizer;
    setup.reads<volume::Volume>();
  }

  Result<std::optional<VolumeObject>> measure(const ProcessObject& replica,
                                              Context& context) override {
    return context.get<volume::Volume>(replica.metadata.ns, replica.spec.volume);
  }

  void plan(const ProcessObject& replica, const std::optional<VolumeObject>& storage,
            Plan& plan) const override {
    const Key key = replica.metadata.key();
    const bool runs = machine_.running.contains(key.name);
    if (replica.deleting() && runs) {
      plan.act("Stop " + key.name, Switch{key, std::nullopt});
    } else if (replica.deleting()) {
      plan.release();
    } else if (runs) {
      plan.status.phase = process::Phase::running;
      plan.condition(process::ready_condition, true, "Running");
    } else if (storage && storage->spec.node.empty()) {
      VolumeObject placed = *storage;
      placed.spec.node = story_node;
      plan.update(*storage, placed);
    } else if (const Result<Path> path = volume::Shelf(machine_.disk).find(key)) {
      plan.act("Start " + key.name, Switch{key, *path});
    }
  }

  Result<> actuate(const Switch& step, Context& /*context*/) override {
    const std::string& name = step.program.name;
    if (!step.on_volume) {
      machine_.running.erase(name);
      return {};
    }
    KEELSON_TRY(volume::Shelf(machine_.disk).attach(step.program, name, *step.on_volume));
    machine_.running[name] = *step.on_volume;
    return {};
  }

 private:
  SimulatedMachine& machine_;
};

// One key in each call, and only between programs that run.
class KeyMover final : public set::Drainer {
 public:
  explicit KeyMover(const SimulatedMachine& machine) : machine_(machine) {}

  Result<uint64_t> drain(const set::Membership& membership,
                         const std::stop_token& /*stop*/) override {
    if (machine_.running.size() != 2) return fail(Code::unavailable, "a replica is not running");
    const Path from = membership.replica.volume;
    KEELSON_LET(keys, Files().list(from));
    if (keys.empty()) return 0;
    KEELSON_TRY(
        Files().rename(from / keys.back(), Path(membership.peers.at(0).volume) / keys.back()));
    return keys.size() - 1;
  }

 private:
  const SimulatedMachine& machine_;
};

controllers::Controllers controllers_of(SimulatedMachine& machine) {
  const volume::KeeperOptions keeper{machine.disk, story_node, [&machine](const Key& key) {
                                       return machine.running.contains(key.name);
                                     }};
  return {set::make_controller({.drainers = {{"keys", std::make_shared<KeyMover>(machine)}},
                                .hooks_in_background = false}),
          std::make_shared<Switcher>(machine), volume::make_keeper(keeper),
          volume::make_finder(keeper)};
}

}  // namespace

Result<std::string> scaling_story(controllers::Mishap* mishap) {
  const Files files;
  SimulatedMachine machine{std::filesystem::temp_directory_path() / "scaling", {}};
  KEELSON_TRY(files.remove_all(machine.disk));
  KEELSON_TRY(files.make_directories(machine.disk));
  KEELSON_LET(bed,
              controllers::Testbed::open({.controllers = [&] { return controllers_of(machine); },
                                          .mishap = mishap,
                                          .quiet = std::chrono::seconds(15)}));
  auto sets = bed->objects<set::ProcessSet>();
  KEELSON_TRY(sets.create(set::SetObject("db", {.replicas = 2,
                                                .process = {.command = {"db"}},
                                                .prune_volumes = true,
                                                .drain = set::Drain{.handler = "keys"}})));
  KEELSON_TRY(bed->run_to_rest());
  if (machine.running.size() != 2) {
    return fail(Code::failed_precondition, "{} replicas of 2 run", machine.running.size());
  }
  const Path stays = machine.running["db-0"];
  const Path leaves = machine.running["db-1"];
  for (const Path& key : {stays / "a", leaves / "b", leaves / "c"}) KEELSON_TRY(files.create(key));

  KEELSON_TRY(sets.update("db", [](set::SetObject& db) { db.spec.replicas = 1; }));
  KEELSON_TRY(bed->run_to_rest());
  KEELSON_LET(keys, files.list(stays));
  KEELSON_LET(volumes, bed->objects<volume::Volume>().list());
  std::string end =
      fmt::format("{} running, {} keys, {} Volumes, old data {}", machine.running.size(),
                  keys.size(), volumes.size(), files.exists(leaves) ? "kept" : "erased");
  if (end == "1 running, 3 keys, 1 Volumes, old data erased") return end;
  return fail(Code::failed_precondition, "it ends with {}", end);
}

}  // namespace keelson::drill
