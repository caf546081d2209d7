#include "tests/controllers/set/world.h"

#include <absl/strings/str_join.h>

#include "controllers/reach/reach.h"
#include "controllers/volume/keeper/keeper.h"
#include "controllers/volume/shelf.h"

namespace keelson::set {
namespace {

using controllers::Context;
using Deed = std::function<Result<>()>;

constexpr const char* this_node = "here";

void move_one_key(const Path& from, const Path& to) {
  const Path key = std::filesystem::directory_iterator(from)->path();
  std::filesystem::rename(key, to / key.filename());
}

// Stands in for the scheduler and the Process controller.
class Simulator final
    : public controllers::Controller<process::Process, std::optional<VolumeObject>, Deed> {
 public:
  explicit Simulator(World& world) : Controller("simulator"), world_(world) {}

  void setup(controllers::Setup& setup) override {
    setup.finalizer = process::process_finalizer;
    setup.reads<volume::Volume>();
    world_.machine = setup.waker();
  }
  Result<std::optional<VolumeObject>> measure(const ProcessObject& process,
                                              Context& context) override {
    return context.get<volume::Volume>(process.metadata.ns, process.spec.volume);
  }
  void plan(const ProcessObject& process, const std::optional<VolumeObject>& volume,
            Plan& plan) const override {
    const std::string& name = process.metadata.name;
    const auto run = world_.runs.find(name);
    const bool is_running = run != world_.runs.end();
    if (is_running && !process.deleting() && run->second.uid == process.metadata.uid &&
        run->second.program == process.spec.command[0]) {
      plan.status.phase = process::Phase::running;
      plan.status.spec_hash = run->second.program;
      plan.status.start_time = run->second.started;
      plan.status.ports = process.spec.ports;
      return plan.condition("Ready", run->second.program != "broken" && !world_.sick.contains(name),
                            "Probed", "its probe says so");
    }
    const auto path = volume::Shelf(world_.disk.path()).find(process.metadata.key());
    if (is_running || plan.status.phase != process::Phase::pending) {
      plan.status.phase = process::Phase::pending;
      plan.condition("Ready", false, "Starting");
    }
    if (is_running) {
      plan.act("Kill " + name, stopping(name));
    } else if (process.deleting()) {
      plan.release();
    } else if (volume && volume->spec.node.empty()) {
      VolumeObject placed = *volume;
      placed.spec.node = this_node;
      plan.update(*volume, placed);
    } else if (volume && path) {
      plan.act("Launch " + name, starting(process, *path, plan.now()));
    }
  }
  Result<> actuate(const Deed& deed, Context& /*context*/) override { return deed(); }
  Result<std::vector<controllers::Tagged<Deed>>> survey(Context& /*context*/) override {
    std::vector<controllers::Tagged<Deed>> tagged;
    tagged.reserve(world_.runs.size());
    for (const auto& [name, run] : world_.runs) tagged.push_back({run.uid, name, stopping(name)});
    return tagged;
  }

 private:
  [[nodiscard]] Deed starting(const ProcessObject& process, const Path& path, Time now) const {
    return [&world = world_, process, path, now]() -> Result<> {
      const std::string& name = process.metadata.name;
      KEELSON_TRY(volume::Shelf(world.disk.path()).attach(process.metadata.key(), name, path));
      if (world.dead.contains(path)) world.complaints.push_back(name + " started on removed data");
      world.runs[name] = {process.metadata.uid, process.spec.command[0], path, now};
      world.happen("start " + name);
      return {};
    };
  }
  [[nodiscard]] Deed stopping(const std::string& name) const {
    return [&world = world_, name]() -> Result<> {
      const auto run = world.runs.extract(name);
      if (!run) return {};
      const Path& path = run.mapped().volume;
      if (!std::filesystem::exists(path)) world.complaints.push_back(name + " lost its volume");
      const auto record = must(volume::Shelf(world.disk.path()).read({"default", name}));
      if (record && volume::is_retired(record->phase)) world.dead.insert(path);
      world.happen("stop " + name);
      return {};
    };
  }

  World& world_;
};

class SimulatedReach final : public reach::Reach {
 public:
  explicit SimulatedReach(World& world) : world_(world) {}

  Result<reach::Outcome> run(const reach::Place& place, const reach::Command& command) override {
    const auto run = world_.runs.find(place.key.name);
    if (run == world_.runs.end() || run->second.uid != place.uid) {
      return fail(Code::unavailable, "it is not running");
    }
    std::map<std::string, std::string> variables = {{"KEELSON_NAME", place.key.name},
                                                    {"KEELSON_VOLUME", run->second.volume}};
    for (const std::string& word : command.words) {
      const size_t equals = word.find('=');
      if (equals != std::string::npos) variables[word.substr(0, equals)] = word.substr(equals + 1);
    }
    const World::Reply reply = world_.run_hook(command.words.back(), variables);
    return reach::Outcome{reply.exit_code, reply.output};
  }
  std::vector<Result<reach::CpuSample>> cpu(const std::vector<reach::Place>& /*places*/) override {
    return {};
  }

 private:
  World& world_;
};

// Lets a test act between the making of a plan and its first step.
class Onlooker final : public controllers::Reconciler {
 public:
  Onlooker(World& world, std::shared_ptr<Reconciler> inner)
      : Reconciler(inner->name()), world_(world), inner_(std::move(inner)) {}

  void setup(controllers::Setup& setup) override { inner_->setup(setup); }
  void forget(const controllers::Metadata& last) override { inner_->forget(last); }
  void declare_subject(controllers::Setup& setup) override { inner_->declare_subject(setup); }
  Result<std::unique_ptr<controllers::Plan>> decide(const controllers::Object& object,
                                                    Context& context) override {
    KEELSON_LET(plan, inner_->decide(object, context));
    for (const controllers::Step& step : plan->steps()) world_.notice(step.description);
    return std::move(plan);
  }
  Result<> perform(const std::any& action, Context& context) override {
    return inner_->perform(action, context);
  }
  Result<std::vector<controllers::Tagged<std::any>>> find_tagged(Context& context) override {
    return inner_->find_tagged(context);
  }

 private:
  World& world_;
  const std::shared_ptr<Reconciler> inner_;
};

}  // namespace

ProcessSet::Spec database(int replicas, bool prune) {
  return {.replicas = replicas,
          .process = {.command = {"v1"}, .ports = {{"client", 7000}}},
          .prune_volumes = prune,
          .bootstrap = BootstrapHook{{{{"bootstrap"}}}},
          .join = JoinHook{{{"join"}}},
          .drain = Drain{.command = {"drain"}, .stall_timeout = seconds(10)},
          .undrain = Hook{{"undrain"}},
          .remove = RemoveHook{{{"remove"}}}};
}

World::World(Mishap* mishap, Drainers handlers) {
  const auto make = [this, handlers = std::move(handlers)] {
    const volume::KeeperOptions keeper{disk.path(), this_node,
                                       [this](const Key& key) { return runs.contains(key.name); }};
    const auto sets = make_controller({std::make_shared<SimulatedReach>(*this), handlers, false});
    return controllers::Controllers{std::make_shared<Onlooker>(*this, sets),
                                    std::make_shared<Simulator>(*this),
                                    std::make_shared<Onlooker>(*this, volume::make_keeper(keeper)),
                                    volume::make_finder(keeper)};
  };
  bed = must(
      controllers::Testbed::open({.controllers = make, .mishap = mishap, .quiet = seconds(15)}));
}

void World::create(const ProcessSet::Spec& spec) {
  must(bed->objects<ProcessSet>().create(SetObject("db", spec)));
}

void World::found(const ProcessSet::Spec& spec, int keys_each) {
  create(spec);
  run_for(seconds(5));
  for (const auto& [name, run] : runs) {
    if (!spec.join) members[name] = run.volume;
    for (int i = 0; i < keys_each; ++i) test::write_file(run.volume / std::to_string(++keys_), "");
  }
  happenings.clear();
}

void World::edit(const std::function<void(ProcessSet::Spec&)>& change) {
  must(bed->objects<ProcessSet>().update("db", [&](SetObject& set) { change(set.spec); }));
}

void World::scale(int replicas) {
  edit([&](ProcessSet::Spec& spec) { spec.replicas = replicas; });
}

void World::settle() { must(bed->run_to_rest()); }
void World::run_for(seconds time) { must(bed->run_for(time)); }

void World::run_until(const std::string& happening) {
  bool has_happened = false;
  when(happening, [&] { has_happened = true; });
  for (int turns = 0; turns < 1000; ++turns) {
    if (has_happened) return;
    if (must(bed->runtime().turn())) continue;
    must(bed->run_for(bed->runtime().next_timer().value_or(seconds(1))));
  }
  throw std::runtime_error("it never came to: " + happening);
}

void World::when(std::string happening, std::function<void()> react) {
  reactions_.emplace(std::move(happening), std::move(react));
}

void World::notice(const std::string& happening) {
  if (const auto reaction = reactions_.extract(happening)) reaction.mapped()();
}

void World::happen(const std::string& happening) {
  if (happenings.empty() || happenings.back() != happening) happenings.push_back(happening);
  notice(happening);
}

void World::set_sick(const std::string& replica, bool is_sick) {
  if (is_sick) {
    sick.insert(replica);
  } else {
    sick.erase(replica);
  }
  machine.wake_all();
  run_for(seconds(0));
}

World::Reply World::run_hook(const std::string& hook,
                             const std::map<std::string, std::string>& variables) {
  last_variables = variables;
  const std::string& name = variables.at("KEELSON_MEMBER");
  Reply reply;
  if (const auto found = forced.find(hook); found != forced.end()) {
    reply = found->second;
  } else if (hook == "bootstrap" || hook == "join") {
    if (hook == "join" && members.empty()) complaints.push_back(name + " joined nothing");
    join(name, variables.at("KEELSON_VOLUME"));
  } else if (hook == "drain") {
    reply = drain(name, variables.at("KEELSON_PEERS"));
  } else if (hook == "undrain") {
    draining.erase(name);
  } else if (const auto member = members.extract(name)) {
    if (keys_in(member.mapped()) > 0) complaints.push_back(name + " was removed with keys");
    draining.erase(name);
    removed.insert(member.mapped());
  }
  happen(fmt::format("{} {}", hook, name));
  return reply;
}

// A new member takes a key from the fullest.
void World::join(const std::string& name, const Path& volume) {
  if (removed.contains(volume)) complaints.push_back(name + " rejoined on its old data");
  if (members.contains(name)) {
    if (members[name] != volume) complaints.push_back(name + " came back without its data");
    return;
  }
  const auto fullest = std::ranges::max_element(
      members, {}, [](const auto& member) { return keys_in(member.second); });
  if (fullest != members.end() && keys_in(fullest->second) > 0)
    move_one_key(fullest->second, volume);
  members[name] = volume;
}

// One key in each call. Like many a real one, it fails for a replica that is no member.
World::Reply World::drain(const std::string& name, const std::string& peers) {
  if (removed.contains(runs.at(name).volume)) return {"no such member", 1};
  if (!members.contains(name)) return {"0\n"};
  draining.insert(name);
  const Path& own = members.at(name);
  if (!peers.empty() && keys_in(own) > 0) {
    move_one_key(own, members.at(peers.substr(0, peers.find(' '))));
  }
  return {fmt::format("{}\n", keys_in(own))};
}

SetObject World::set() const { return must(bed->objects<ProcessSet>().get("db")).value(); }

std::optional<VolumeObject> World::volume(const std::string& name) const {
  return must(bed->objects<volume::Volume>().get(name));
}

std::string World::condition(const std::string& type) const {
  const SetObject now = set();
  const auto* found = controllers::find_condition(now.conditions, type);
  if (found == nullptr) return {};
  const bool holds = found->status == controllers::Condition::Status::yes;
  return fmt::format("{} {}: {}", holds ? "True" : "False", found->reason, found->message);
}

std::vector<std::string> World::running() const {
  std::vector<std::string> names;
  names.reserve(runs.size());
  for (const auto& [name, run] : runs) names.push_back(name);
  return names;
}

int World::keys_in(const Path& directory) {
  return static_cast<int>(Files().list(directory).value_or(std::vector<std::string>()).size());
}

int World::keys_served() const {
  int keys = 0;
  for (const auto& [name, path] : members) {
    const auto run = runs.find(name);
    if (run != runs.end() && run->second.volume == path) keys += keys_in(path);
  }
  return keys;
}

Result<std::string> World::summary() const {
  if (!complaints.empty()) return fail(Code::internal, "{}", absl::StrJoin(complaints, "; "));
  if (!set().is(ready_condition)) return fail(Code::internal, "{}", condition(ready_condition));
  return fmt::format("{} run, {} members, {} draining, {} keys lost, {} volumes", runs.size(),
                     members.size(), draining.size(), keys_ - keys_served(),
                     must(bed->objects<volume::Volume>().list()).size());
}

}  // namespace keelson::set
