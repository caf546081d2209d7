#include "controllers/process/controller.h"

#include <absl/cleanup/cleanup.h>

#include "controllers/process/plan.h"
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
    } else {
      measured.recipe = std::move(recipe).and_then(
          [&](Recipe&& found) { return if_startable(std::move(found), measured.seen); });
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

  Possible<Recipe> if_startable(Recipe recipe, const Sighting& seen) const {
    KEELSON_TRY(recipe.check());
    const bool holds_ports = seen.supervised && seen.run;
    const std::vector<Port> held = holds_ports ? seen.run->notes.ports : std::vector<Port>();
    KEELSON_TRY(ports_.check(recipe.key, recipe.spec.ports, held));
    return recipe;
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
                            : Action(ClearRun{key, run.notes})};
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
    return machine_->launch(recipe.key, std::move(launch), notes, patience_of(context));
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
    return machine_->launch(step.key, {.clear = true, .grace_ms = grace.count()}, step.notes,
                            patience_of(context));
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

std::shared_ptr<controllers::Reconciler> make_controller(std::shared_ptr<Machine> machine) {
  return std::make_shared<ProcessController>(std::move(machine));
}

}  // namespace keelson::process
