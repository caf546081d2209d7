#include "controllers/process/controller.h"

#include <absl/cleanup/cleanup.h>
#include <poll.h>

#include <mutex>
#include <tuple>

#include "controllers/node/keeper.h"
#include "controllers/process/departure.h"
#include "controllers/process/port_claims.h"
#include "controllers/process/ports.h"
#include "controllers/process/run_watcher.h"
#include "controllers/runtime/core_kinds.h"
#include "controllers/volume/shelf.h"
#include "store/files.h"

namespace keelson::process {
namespace {

using controllers::Context;

constexpr const char* volume_variable = "KEELSON_VOLUME";
// Exists while an order to lift the fence may be waiting for the shim, and outlives an agent.
constexpr const char* unfencing_file = "unfencing";
constexpr int fence_patience_ms = 200;

std::chrono::milliseconds patience_of(const Context& context) {
  return std::chrono::ceil<std::chrono::milliseconds>(std::max(context.time_left(), {}));
}

// An obstacle that has appeared since the measurement. The next pass will report it.
template <typename T>
Result<T> or_error(Possible<T> possible) {
  if (!possible) return fail(Code::failed_precondition, "{}", possible.error().message);
  return std::move(*possible);
}

class ProcessController final : public MachineController {
 public:
  explicit ProcessController(std::shared_ptr<Host> host)
      : MachineController("process"),
        host_(std::move(host)),
        machine_(host_->machine),
        shelf_(host_->options.data_dir),
        ports_([this](const Key& key) { return machine_->is_supervised(key).value_or(true); }),
        keeper_({.data_dir = host_->options.data_dir,
                 .identity = host_->identity,
                 .facts = host_->options.facts,
                 .link = host_->options.link,
                 .wake = [this](const auto& key) { key ? waker_.wake(*key) : waker_.wake_all(); },
                 .evict = [this](const Key& key, auto grace) { return evict(key, grace); }}) {}

  void report_soon() override { keeper_.nudge(); }

  void setup(controllers::Setup& setup) override {
    setup.finalizer = process_finalizer;
    setup.subject().selection.fields = "status.node=" + host_->identity.name;
    setup.reads<volume::Volume>().selection.fields = "spec.node=" + host_->identity.name;
    if (host_->departures) host_->departures->setup(setup);
    setup.reads<controllers::ConfigMap>().uncached();
    setup.reads<controllers::Secret>().uncached();
    index_port_claims(setup);
    setup.workers = 8;  // A start mostly waits for the disk.
    // Nothing says when a missing program has been installed, or a port given up.
    setup.max_backoff = std::chrono::seconds(10);
    waker_ = setup.waker();
  }

  Result<> start() override {
    KEELSON_LET(watcher, RunWatcher::start(waker_));
    watcher_ = std::move(watcher);
    KEELSON_LET(keys, machine_->keys());
    for (const Key& key : keys) {
      // A record that cannot be read fails the passes of its own Process, and no others.
      const auto seen = machine_->glance(key);
      note_ports(key, seen);
      if (!seen) {
        keeper_.note_alive(key, false, 0);
      } else if (seen->may_be_alive() && !seen->rebooted) {
        note_alive(key, *seen, true);
      }
    }
    return keeper_.start();
  }

  void forget(const controllers::Metadata& last) override { keeper_.forget(last.key()); }

  Result<Measured> measure(const ProcessObject& process, Context& context) override {
    const Key key = process.metadata.key();
    if (!context.previewing()) KEELSON_TRY(watcher_->watch(key, machine_->directory(key)));
    if (only_plans()) std::call_once(ports_read_, [this] { read_ports(); });
    KEELSON_LET(seen, machine_->observe(key));
    Measured measured{.spec_hash = spec_hash(process.spec), .seen = std::move(seen)};
    measure_standing(process, context, measured);
    const bool is_leaving = process.deleting() || !process.status.moving_to.empty();
    const bool current = is_current_run(measured.seen, process, measured.spec_hash);
    if (!is_leaving) KEELSON_TRY(measure_recipe(process, current, context, measured));

    const Sighting& now = measured.seen;
    const bool runs = now.supervised && now.run && now.run->state.phase == shim::Phase::running;
    if (runs && (is_leaving || (!current && measured.recipe)) && host_->departures &&
        !context.previewing()) {
      KEELSON_LET(in_use, host_->departures->is_in_use(process, context));
      measured.in_use = in_use;
    }
    return measured;
  }

  void plan(const ProcessObject& process, const Measured& measured, Plan& plan) const override {
    plan_process(process, measured, plan);
  }

  Result<> actuate(const Action& action, Context& context) override {
    return std::visit([&](const auto& step) { return carry_out(step, context); }, action);
  }

  Result<std::vector<controllers::Tagged<Action>>> survey(Context& context) override {
    std::vector<controllers::Tagged<Action>> tagged;
    // An agent cannot tell what has gone from what has moved. The leader names its strays.
    if (host_->options.is_agent) return tagged;
    KEELSON_LET(keys, machine_->keys());
    for (const Key& key : keys) {
      // The owner comes first. Records are erased just before their object goes, so those that
      // were read earlier could be taken for a stray's.
      KEELSON_LET(owner, context.get_object({controllers::type_of<Process>(), key.ns, key.name}));
      const auto seen = machine_->glance(key);
      if (!seen || !seen->run || seen->run->notes.uid.empty()) continue;
      if (!owner || owner->metadata.uid != seen->run->notes.uid) tagged.push_back(tag(key, *seen));
    }
    return tagged;
  }

 private:
  // In a rehearsal or a replay, the controller is never started.
  [[nodiscard]] bool only_plans() const { return watcher_ == nullptr; }

  void note_ports(const Key& key, const Result<Sighting>& seen) {
    if (seen && seen->supervised && seen->run) ports_.record(key, seen->run->notes.ports);
  }

  void read_ports() {
    for (const Key& key : machine_->keys().value_or(std::vector<Key>())) {
      note_ports(key, machine_->glance(key));
    }
  }

  [[nodiscard]] Path unfencing_path(const Key& key) const {
    return machine_->directory(key) / unfencing_file;
  }

  [[nodiscard]] bool has_lasting_fence(const Key& key, const Sighting& seen) const {
    return seen.run && seen.run->state.fenced && !Files().exists(unfencing_path(key));
  }

  bool note_alive(const Key& key, const Sighting& seen, bool keeps_fence) {
    return keeper_.note_alive(key, keeps_fence && has_lasting_fence(key, seen),
                              seen.run ? seen.run->notes.token : 0);
  }

  void measure_standing(const ProcessObject& process, const Context& context, Measured& measured) {
    const Key key = process.metadata.key();
    const node::Standing standing = keeper_.standing();
    measured.in_touch = standing.in_touch;
    measured.wants_fence =
        standing.fences ? *standing.fences && can_move(process.spec) : process.status.fenced;
    if (context.previewing()) return;
    if (measured.wants_fence && measured.seen.supervised && measured.seen.run) {
      measured.seen.run->state.fenced = has_lasting_fence(key, measured.seen);
    }
    if (auto refusal = keeper_.refusal(key)) {
      measured.refusal = Obstacle{std::move(refusal->reason), std::move(refusal->message)};
    }
    if (measured.seen.supervised || measured.seen.survivors > 0) {
      measured.is_known_fenced = note_alive(key, measured.seen, measured.wants_fence);
    } else {
      keeper_.note_dead(key);
    }
  }

  Result<> measure_recipe(const ProcessObject& process, bool current, Context& context,
                          Measured& measured) const {
    if (current && process.spec.files.empty()) return {};
    KEELSON_LET(references, References::read(process, context));
    Possible<Recipe> recipe = recipe_for(process, std::move(references));
    if (current) {
      // If a source has gone, the program keeps the files that it has.
      auto files = recipe.and_then(&Recipe::files);
      if (files && !files->are_on_disk()) measured.changed_files = std::move(*files);
      return {};
    }
    if (recipe && !process.spec.volume.empty()) {
      KEELSON_LET(path, volume_path(process, context));
      if (path) recipe->variables[volume_variable] = *path;
      if (!path) recipe = fail(std::move(path.error()));
    }
    measured.recipe = std::move(recipe).and_then(if_sound);
    if (!measured.recipe) return {};
    KEELSON_LET(conflict, port_conflict(process, measured.seen, context));
    if (conflict) measured.recipe = fail(std::move(*conflict));
    return {};
  }

  Result<Possible<Path>> volume_path(const ProcessObject& process, Context& context) const {
    const Key key{process.metadata.ns, process.spec.volume};
    KEELSON_LET(object, context.get<volume::Volume>(key.ns, key.name));
    if (!object) {
      return Possible<Path>(obstacle(volume_pending, "Volume {} is not on this node", key.name));
    }
    auto path = shelf_.find(key);
    if (path) return Possible<Path>(std::move(*path));
    // A preview cannot make the directory, so any that exists stands for it.
    if (context.previewing() && object->status.data_id.empty()) return Possible<Path>("/");
    if (path.error().code != Code::failed_precondition) return fail(path.error());
    const char* reason = object->status.data_id.empty() ? volume_pending : "VolumeNotReady";
    return Possible<Path>(obstacle(reason, "{}", path.error().message));
  }

  // For what the leader says is not this node's to run. It gets no pass here.
  bool evict(const Key& key, std::optional<std::chrono::milliseconds> limit) const {
    const auto seen = machine_->observe(key);
    if (!seen) return machine_->is_supervised(key).value_or(true);
    if (!seen->may_be_alive()) return false;
    const Notes notes = seen->run ? seen->run->notes : Notes{};
    const std::chrono::milliseconds own = notes.grace;
    const int64_t grace_ms = std::min(own, limit.value_or(own)).count();
    // Either is tried again at the next heartbeat if it fails.
    if (!seen->supervised) {
      constexpr std::chrono::seconds patience(1);
      std::ignore = machine_->launch(key, {.clear = true, .grace_ms = grace_ms}, notes, patience);
    } else if (seen->run) {
      std::ignore = machine_->request(
          key, {.verb = shim::Verb::stop, .run = seen->run->state.run, .grace_ms = grace_ms});
    }
    return true;
  }

  Possible<Recipe> recipe_for(const ProcessObject& process, References references) const {
    if (!process.spec.node.empty() && process.spec.node != host_->identity.name) {
      return obstacle("PinnedElsewhere", "it is pinned to node {}", process.spec.node);
    }
    KEELSON_LET(account, find_account(process.spec.user, process.spec.group));
    const Key key = process.metadata.key();
    const auto files = machine_->files_directory(key, !account.is_servers());
    return Recipe{key,   process.spec,    std::move(references), std::move(account),
                  files, host_->variables};
  }

  static Possible<Recipe> if_sound(Recipe recipe) {
    KEELSON_TRY(recipe.check());
    return recipe;
  }

  // A port that its holder is giving up stops neither a preview nor the end of an old run, or two
  // Processes could never swap ports. A real start waits until it is free.
  Result<std::optional<Obstacle>> port_conflict(const ProcessObject& process, const Sighting& seen,
                                                Context& context) const {
    const Key key = process.metadata.key();
    const std::vector<Port> held =
        seen.supervised && seen.run ? seen.run->notes.ports : std::vector<Port>();
    std::vector<Port> coming_free = held;
    for (const Port& port : process.spec.ports) {
      const auto holder = ports_.other_holder(key, port);
      // The host may not be the machine that is planned for, and a probe would take the port from
      // a live program for a moment.
      if (!holder && only_plans()) coming_free.push_back(port);
      if (!holder) continue;
      KEELSON_LET(leaves, will_give_up(*holder, context));
      if (leaves && (context.previewing() || seen.supervised)) coming_free.push_back(port);
    }
    const Possible<> available = ports_.check(key, process.spec.ports, coming_free);
    if (!available) return available.error();
    if (!context.previewing()) return std::nullopt;
    return find_rival_claim(process, held, context);
  }

  Result<bool> will_give_up(const PortBook::Holder& holder, Context& context) const {
    KEELSON_LET(process, context.get<Process>(holder.key.ns, holder.key.name));
    if (!process || process->deleting()) return true;
    if (keeps_port(process->spec, holder.port)) return false;
    // Its old run is left alone if the new one could not start.
    KEELSON_LET(references, References::read(*process, context));
    return recipe_for(*process, std::move(references)).and_then(if_sound).has_value();
  }

  // Each removal names the run that was seen, so it cannot stop a later one.
  controllers::Tagged<Action> tag(const Key& key, const Sighting& seen) const {
    const Run& run = *seen.run;
    if (run.is_finished()) {
      return {run.notes.uid,
              fmt::format("the output of Process {} in {}", key.text(),
                          machine_->directory(key).native()),
              std::nullopt};
    }
    return {run.notes.uid, fmt::format("pid {} (Process {})", run.state.main.pid, key.text()),
            seen.supervised ? Action(StopRun{key, run.state.run, run.notes.grace})
                            : Action(ClearRun{key, run.notes, true})};
  }

  // A shim that fails closes its lock too. If that woke the key, it would cancel the backoff.
  Result<> launch_in_pass(const Key& key, shim::Launch launch, const Notes& notes,
                          const Context& context) {
    watcher_->mute(key);
    KEELSON_TRY(machine_->launch(key, std::move(launch), notes, patience_of(context)));
    watcher_->unmute(key);
    return {};
  }

  Result<> carry_out(const StartRun& step, const Context& context) {
    Recipe recipe = step.recipe;
    KEELSON_LET(permit, keeper_.claim(recipe.key, step.version, step.fenced, context.stop_token()));
    const absl::Cleanup end_claim = [&] { keeper_.settle(recipe.key); };
    recipe.variables["KEELSON_FENCING_TOKEN"] = std::to_string(permit.token);
    const bool has_files = !recipe.spec.files.empty();
    KEELSON_TRY(machine_->prepare(recipe.key, has_files ? recipe.files_directory : ""));
    KEELSON_TRY(Files().remove_all(unfencing_path(recipe.key)));
    KEELSON_LET(files, or_error(recipe.files()));
    if (has_files) KEELSON_TRY(files.write());

    KEELSON_LET(ports, or_error(ports_.reserve(recipe.key, recipe.spec.ports, step.notes.ports)));
    const absl::Cleanup settle = [&] { ports_.settle(recipe.key); };
    KEELSON_LET(launch, or_error(recipe.launch(ports)));
    launch.run = step.run;
    launch.fence = std::move(permit.fence);
    Notes notes = step.notes;
    notes.ports = std::move(ports);
    notes.token = permit.token;
    if (!recipe.spec.volume.empty()) {
      const shim::User& user = recipe.account.switch_to;
      KEELSON_TRY(shelf_.attach({recipe.key.ns, recipe.spec.volume}, recipe.key.name,
                                recipe.variables[volume_variable], {user.uid, user.gid}));
    }
    return launch_in_pass(recipe.key, std::move(launch), notes, context);
  }

  // A fence is lifted only once the leader has stopped counting on it.
  Result<> carry_out(const SetFence& step, const Context& context) {
    shim::Request request{.verb = shim::Verb::fence, .run = step.run};
    if (step.fenced) {
      request.fence = keeper_.fence();
      if (Files().exists(unfencing_path(step.key))) return fence_again(step.key, request);
    } else {
      KEELSON_TRY(keeper_.claim(step.key, step.version, false, context.stop_token()));
      keeper_.settle(step.key);
      KEELSON_TRY(Files().create(unfencing_path(step.key)));
    }
    return tell_shim(step.key, request);
  }

  // A shim takes requests in order, and hangs up on each that it has dealt with. Once it has on
  // this one, no earlier one can lift the fence. Until then, each pass asks again.
  Result<> fence_again(const Key& key, const shim::Request& request) {
    const auto sent = machine_->request(key, request);
    if (!sent) return sent.error().code == Code::unavailable ? Result<>() : fail(sent.error());
    pollfd hung_up{.fd = sent->get(), .events = POLLIN, .revents = 0};
    if (::poll(&hung_up, 1, fence_patience_ms) <= 0) return {};
    waker_.wake(key);
    return Files().remove_all(unfencing_path(key));
  }

  Result<> carry_out(const StopRun& step, const Context& /*context*/) {
    const std::chrono::milliseconds grace = step.grace;
    return tell_shim(step.key,
                     {.verb = shim::Verb::stop, .run = step.run, .grace_ms = grace.count()});
  }

  Result<> tell_shim(const Key& key, const shim::Request& request) const {
    const auto sent = machine_->request(key, request);
    // A shim that no longer listens is about to exit, or has.
    if (!sent && sent.error().code != Code::unavailable) return fail(sent.error());
    return {};
  }

  Result<> carry_out(const ClearRun& step, const Context& context) {
    const std::chrono::milliseconds grace = step.notes.grace;
    const shim::Launch launch{.clear = true, .grace_ms = grace.count()};
    return step.is_stray ? machine_->launch(step.key, launch, step.notes, patience_of(context))
                         : launch_in_pass(step.key, launch, step.notes, context);
  }

  Result<> carry_out(const EraseRecords& step, const Context& context) {
    keeper_.release(step.key, context.stop_token());
    ports_.record(step.key, {});
    return machine_->erase(step.key);
  }

  static Result<> carry_out(const ProjectedFiles& files, const Context& /*context*/) {
    return files.write();
  }

  const std::shared_ptr<Host> host_;
  const std::shared_ptr<Machine> machine_;
  const volume::Shelf shelf_;
  PortBook ports_;
  std::once_flag ports_read_;
  controllers::Waker waker_;
  std::unique_ptr<RunWatcher> watcher_;
  node::Keeper keeper_;  // Last, since its thread uses the rest.
};

}  // namespace

std::shared_ptr<MachineController> make_controller(std::shared_ptr<Host> host) {
  return std::make_shared<ProcessController>(std::move(host));
}

}  // namespace keelson::process
