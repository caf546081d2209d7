#include "controllers/process/controller.h"

#include <absl/cleanup/cleanup.h>

#include "controllers/process/plan.h"
#include "controllers/process/port_claims.h"
#include "controllers/process/ports.h"
#include "controllers/process/run_watcher.h"
#include "controllers/runtime/core_kinds.h"

namespace keelson::process {
namespace {

using controllers::Context;

std::chrono::milliseconds patience_of(const Context& context) {
  return std::chrono::ceil<std::chrono::milliseconds>(std::max(context.time_left(), {}));
}

// An obstacle that has appeared since the measurement. The next pass will report it.
template <typename T>
Result<T> or_error(Possible<T> possible) {
  if (!possible) return fail(Code::failed_precondition, "{}", possible.error().message);
  return std::move(*possible);
}

class ProcessController final : public controllers::Controller<Process, Measured, Action> {
 public:
  explicit ProcessController(std::shared_ptr<Machine> machine)
      : Controller("process"),
        machine_(std::move(machine)),
        ports_([this](const Key& key) { return machine_->is_supervised(key).value_or(true); }) {}

  void setup(controllers::Setup& setup) override {
    setup.finalizer = process_finalizer;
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
      if (seen && seen->supervised && seen->run) ports_.record(key, seen->run->notes.ports);
    }
    return {};
  }

  Result<Measured> measure(const ProcessObject& process, Context& context) override {
    const Key key = process.metadata.key();
    if (!context.previewing()) KEELSON_TRY(watcher_->watch(key, machine_->directory(key)));
    KEELSON_LET(seen, machine_->observe(key));
    Measured measured{.spec_hash = spec_hash(process.spec), .seen = std::move(seen)};
    const bool current = is_current_run(measured.seen, process, measured.spec_hash);
    if (process.deleting() || (current && process.spec.files.empty())) return measured;

    KEELSON_LET(references, References::read(process, context));
    Possible<Recipe> recipe = recipe_for(process, std::move(references));
    if (current) {
      // If a source has gone, the program keeps the files that it has.
      auto files = recipe.and_then(&Recipe::files);
      if (files && !files->are_on_disk()) measured.changed_files = std::move(*files);
      return measured;
    }
    measured.recipe = std::move(recipe).and_then(if_sound);
    if (!measured.recipe) return measured;
    KEELSON_LET(conflict, port_conflict(process, measured.seen, context));
    if (conflict) measured.recipe = fail(std::move(*conflict));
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
  Possible<Recipe> recipe_for(const ProcessObject& process, References references) const {
    KEELSON_LET(account, find_account(process.spec.user, process.spec.group));
    const Key key = process.metadata.key();
    const auto files = machine_->files_directory(key, !account.is_servers());
    return Recipe{key, process.spec, std::move(references), std::move(account), files};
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
    const Recipe& recipe = step.recipe;
    const bool has_files = !recipe.spec.files.empty();
    KEELSON_TRY(machine_->prepare(recipe.key, has_files ? recipe.files_directory : ""));
    KEELSON_LET(files, or_error(recipe.files()));
    if (has_files) KEELSON_TRY(files.write());

    KEELSON_LET(ports, or_error(ports_.reserve(recipe.key, recipe.spec.ports, step.notes.ports)));
    const absl::Cleanup settle = [&] { ports_.settle(recipe.key); };
    KEELSON_LET(launch, or_error(recipe.launch(ports)));
    launch.run = step.run;
    Notes notes = step.notes;
    notes.ports = std::move(ports);
    return launch_in_pass(recipe.key, std::move(launch), notes, context);
  }

  Result<> carry_out(const StopRun& step, const Context& /*context*/) {
    const std::chrono::milliseconds grace = step.grace;
    const auto sent = machine_->request(
        step.key, {.verb = shim::Verb::stop, .run = step.run, .grace_ms = grace.count()});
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

  Result<> carry_out(const EraseRecords& step, const Context& /*context*/) {
    ports_.record(step.key, {});
    return machine_->erase(step.key);
  }

  static Result<> carry_out(const ProjectedFiles& files, const Context& /*context*/) {
    return files.write();
  }

  const std::shared_ptr<Machine> machine_;
  PortBook ports_;
  controllers::Waker waker_;
  std::unique_ptr<RunWatcher> watcher_;
};

}  // namespace

std::shared_ptr<controllers::Reconciler> make_controller(std::shared_ptr<Host> host) {
  return std::make_shared<ProcessController>(host->machine);
}

}  // namespace keelson::process
