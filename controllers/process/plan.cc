#include "controllers/process/plan.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <algorithm>

#include "controllers/shim/backoff.h"

namespace keelson::process {
namespace {

// A shim's answer wakes the controller. This is for a shim that was too busy to be asked.
constexpr std::chrono::seconds ask_again(2);
constexpr std::chrono::milliseconds see_off_interval(100);

// Quoted as for a shell, so that the reader sees where each word ends.
void append_word(std::string* text, const std::string& word) {
  const auto is_plain = [](unsigned char byte) {
    return absl::ascii_isalnum(byte) ||
           std::string_view("%+,-./:=@_").find(static_cast<char>(byte)) != std::string_view::npos;
  };
  const bool needs_quotes = word.empty() || !std::ranges::all_of(word, is_plain);
  *text += needs_quotes ? "'" + absl::StrReplaceAll(word, {{"'", "'\\''"}}) + "'" : word;
}

// As the spec has it, so with no Secret's value in it.
std::string command_text(const Process::Spec& spec) {
  constexpr size_t max_bytes = 100;
  std::string text = absl::StrJoin(spec.command, " ", append_word);
  size_t end = std::min({text.find('\n'), max_bytes, text.size()});
  if (end == text.size()) return text;
  const auto continues_character = [](char byte) { return (byte & 0xc0) == 0x80; };
  while (end > 0 && continues_character(text[end])) --end;
  return text.substr(0, end) + "...";
}

bool is_success(const Exit& exit) { return exit.reason == "Completed"; }

// A record that has ended is out of date if the Process has run on another node since.
const Run* own_run_of(const ProcessObject& process, const Sighting& seen) {
  if (!seen.run || seen.run->notes.uid != process.metadata.uid) return nullptr;
  const bool is_stale =
      !seen.may_be_alive() && seen.run->notes.token < process.status.fencing_token;
  return is_stale ? nullptr : &*seen.run;
}

class Planner {
 public:
  Planner(const ProcessObject& process, const Measured& measured, ProcessPlan& plan)
      : process_(process),
        measured_(measured),
        seen_(measured.seen),
        own_run_(own_run_of(process, seen_)),
        plan_(plan) {}

  void decide() {
    report_run();
    if (seen_.is_abandoned()) {
      clear();
    } else if (seen_.supervised) {
      tend();
    } else if (process_.deleting() || is_moving()) {
      let_go();
    } else {
      start_if_due();
    }
    defer_to_scheduler();
  }

 private:
  [[nodiscard]] bool is_moving() const { return !process_.status.moving_to.empty(); }
  [[nodiscard]] Key key() const { return process_.metadata.key(); }
  [[nodiscard]] std::chrono::seconds grace() const {
    return process_.spec.termination_grace_period;
  }

  void not_ready(Phase phase, std::string reason, std::string message) {
    plan_.status.phase = phase;
    plan_.condition(ready_condition, false, std::move(reason), std::move(message));
  }

  void report_exit(std::optional<Exit> exit) {
    plan_.status.exit_code = exit ? exit->code : std::nullopt;
    plan_.status.last_exit = std::move(exit);
  }

  // A node whose writes get through while its heartbeats do not would fight over the condition.
  void defer_to_scheduler() {
    const auto* stored = controllers::find_condition(process_.conditions, ready_condition);
    if (measured_.in_touch || stored == nullptr || stored->reason != unreachable_reason) return;
    const bool is_unknown = stored->status == controllers::Condition::Status::unknown;
    plan_.condition(ready_condition, is_unknown ? std::nullopt : std::optional(false),
                    stored->reason, stored->message);
  }

  void let_go() {
    if (seen_.has_directory) {
      plan_.act("Erase its logs and files", EraseRecords{key()}).destructive();
    }
    if (process_.deleting()) {
      not_ready(Phase::stopping, "Deleted", "it has stopped");
      return plan_.release();
    }
    not_ready(Phase::pending, "Moving", "it has stopped on node " + process_.status.node);
    plan_.status.node.clear();
    plan_.status.fenced = false;
  }

  // The next leader takes `status.fenced` on trust. So it is set only once the run is fenced, and
  // is cleared before a run can be without a fence.
  void disown_fence() {
    if (process_.status.fenced && !measured_.wants_fence) {
      plan_.save_status("Record that it is no longer fenced");
    }
  }

  void adjust_fence() {
    const shim::State& state = seen_.run->state;
    if (!state.can_fence || !measured_.in_touch || state.fenced == measured_.wants_fence) return;
    disown_fence();
    plan_.act(
        measured_.wants_fence ? "Tie it to the node's lease" : "Untie it from the node's lease",
        SetFence{key(), state.run, process_.metadata.version, measured_.wants_fence});
    plan_.again_after(ask_again);
  }

  // With no run of its own on this machine, the stored status is all that is known.
  void report_run() {
    Process::Status& status = plan_.status;
    status.pid = 0;
    const bool has_fence =
        seen_.run && seen_.run->state.fenced && (status.fenced || measured_.is_known_fenced);
    status.fenced = measured_.wants_fence && (has_fence || !seen_.may_be_alive());
    if (own_run_ == nullptr) {
      if (status.phase == Phase::running && !status.spec_hash.empty()) {
        report_exit(Exit{.reason = "Lost", .message = "this machine has no record of its run"});
      }
      return;
    }
    if (seen_.supervised) status.pid = own_run_->pid();
    status.restarts = own_run_->notes.restarts;
    status.start_time = from_unix_millis(own_run_->state.started_unix_ms);
    status.fencing_token = own_run_->notes.token;
    status.ports = own_run_->notes.ports;
    status.spec_hash = own_run_->notes.spec_hash;
    const std::optional<Exit> exit = own_run_->exit();
    report_exit(exit ? exit : own_run_->notes.previous_exit);
  }

  void clear() {
    const char* why = seen_.rebooted ? "the machine restarted" : "its shim is gone";
    not_ready(Phase::stopping, seen_.rebooted ? "Rebooted" : "Lost", why);
    const bool was_fenced = seen_.run && seen_.run->state.fenced;
    const ClearRun action{key(), {.grace = was_fenced ? std::chrono::seconds() : grace()}};
    if (seen_.survivors == 0) {
      plan_.act(fmt::format("Record that its run has ended, since {}", why), action);
      return;
    }
    plan_.act(fmt::format("Stop {} leftover processes, since {}", seen_.survivors, why), action)
        .destructive()
        .event("Lost");
  }

  // A shim is in charge, so nothing can start.
  void tend() {
    if (!seen_.run || seen_.run->state.phase == shim::Phase::starting) {
      return not_ready(Phase::pending, "Starting", "it is starting");
    }
    if (seen_.run->state.phase != shim::Phase::running) return await_stop();
    if (process_.deleting()) {
      see_off("Deleted", fmt::format("Stop pid {}", seen_.run->pid()));
    } else if (is_moving()) {
      see_off("Moving", fmt::format("Stop pid {}, to move it to node {}", seen_.run->pid(),
                                    process_.status.moving_to));
    } else if (is_current_run(seen_, process_, measured_.spec_hash)) {
      adjust_fence();
      keep_running();
    } else {
      replace();
    }
  }

  void keep_running() {
    const shim::State& state = seen_.run->state;
    if (measured_.changed_files) {
      plan_.act("Update its files", *measured_.changed_files).event("FilesUpdated");
    }
    if (state.ready) {
      plan_.status.phase = Phase::running;
      plan_.condition(ready_condition, true, "Running");
    } else {
      not_ready(Phase::running, "NotReady",
                state.message.empty() ? "its readiness probe has not passed yet" : state.message);
    }
  }

  void await_stop() {
    const Run& run = *seen_.run;
    const std::optional<Exit> exit = run.exit();
    not_ready(Phase::stopping, "Stopping", exit ? exit->message : "it is being stopped");
    if (!run.is_finished() && std::chrono::milliseconds(run.state.grace_ms) > grace()) {
      stop("Stopping", fmt::format("Kill it if it has not stopped in {} s", grace().count()));
    }
  }

  controllers::Step& stop(std::string reason, std::string description) {
    not_ready(Phase::stopping, std::move(reason), "it is being stopped");
    plan_.again_after(ask_again);
    return plan_.act(std::move(description), StopRun{key(), seen_.run->state.run, grace()})
        .destructive()
        .event("Stopping");
  }

  void see_off(std::string reason, std::string description) {
    if (!measured_.in_use) {
      stop(std::move(reason), std::move(description));
      return;
    }
    not_ready(Phase::stopping, "Leaving", "it stops once no more work is sent to it");
    plan_.again_after(see_off_interval);
  }

  // The old run is left alone for as long as the new one could not start.
  void replace() {
    const std::string description =
        fmt::format("Stop pid {}, to start `{}`", seen_.run->pid(), command_text(process_.spec));
    if (measured_.recipe) return see_off("SpecChanged", description);
    adjust_fence();
    const Obstacle& obstacle = measured_.recipe.error();
    not_ready(own_run_ != nullptr ? Phase::running : Phase::pending, obstacle.reason,
              obstacle.message + "; the earlier program is left running");
    plan_.act(description, StopRun{key(), seen_.run->state.run, grace()})
        .destructive()
        .blocked(obstacle.reason, obstacle.message);
  }

  void start_if_due() {
    const std::optional<Exit> exit = plan_.status.last_exit;
    Notes notes{.uid = process_.metadata.uid,
                .spec_hash = measured_.spec_hash,
                .ports = plan_.status.ports,
                .grace = grace(),
                .previous_exit = exit};
    // A run that Keelson stopped has not had its say, so the restart policy does not apply.
    if (!exit || plan_.status.spec_hash != measured_.spec_hash || exit->reason == "Stopped" ||
        exit->reason == "Fenced") {
      return start(Phase::pending, "Start", std::move(notes));
    }
    const RestartPolicy policy = process_.spec.restart_policy;
    if (policy == RestartPolicy::never ||
        (policy == RestartPolicy::on_failure && is_success(*exit))) {
      return not_ready(is_success(*exit) ? Phase::succeeded : Phase::failed, exit->reason,
                       exit->message);
    }
    const int quick_restarts = quick_restarts_so_far();
    const std::chrono::seconds delay = shim::restart_delay(quick_restarts);
    // If the clock was set back, the time since the exit is unknown, and it waits no longer.
    if (exit->time && *exit->time <= plan_.now() && plan_.now() < *exit->time + delay) {
      plan_.again_at(*exit->time + delay);
      return not_ready(Phase::restarting, "BackOff",
                       fmt::format("{}; waiting {} s to restart", exit->message, delay.count()));
    }
    notes.restarts = plan_.status.restarts + 1;
    notes.quick_restarts = quick_restarts + 1;
    start(Phase::restarting, "Restart", std::move(notes));
  }

  [[nodiscard]] int quick_restarts_so_far() const {
    if (own_run_ == nullptr || seen_.rebooted) return 0;
    const shim::State& state = own_run_->state;
    const bool was_steady = std::chrono::milliseconds(state.ran_ms) >= shim::steady_run;
    return was_steady || state.cause == shim::Cause::rebooted ? 0 : own_run_->notes.quick_restarts;
  }

  void start(Phase phase, std::string_view verb, Notes notes) {
    std::string description = fmt::format("{} `{}`", verb, command_text(process_.spec));
    if (!measured_.recipe) {
      const Obstacle& obstacle = measured_.recipe.error();
      not_ready(phase, obstacle.reason, obstacle.message);
      if (obstacle.reason == volume_pending) return;  // The Volume's next change wakes it.
      plan_.act(std::move(description), StartRun{}).blocked(obstacle.reason, obstacle.message);
      return;
    }
    if (measured_.refusal) {
      // Asking again may fail again, and a pass that fails stores no status at its end.
      not_ready(phase, measured_.refusal->reason, measured_.refusal->message);
      plan_.save_status("Record why it has not started");
    } else {
      not_ready(phase, "Starting", "it is starting");
      disown_fence();
    }
    const int64_t run = seen_.run ? seen_.run->state.run + 1 : 1;
    plan_
        .act(std::move(description), StartRun{*measured_.recipe, run, std::move(notes),
                                              process_.metadata.version, measured_.wants_fence})
        .event("Started");
  }

  const ProcessObject& process_;
  const Measured& measured_;
  const Sighting& seen_;
  const Run* own_run_;  // Null if the record is missing, or is of an earlier object of this name.
  ProcessPlan& plan_;
};

}  // namespace

bool is_current_run(const Sighting& seen, const ProcessObject& process, const std::string& hash) {
  return seen.supervised && seen.run && seen.run->notes.uid == process.metadata.uid &&
         seen.run->notes.spec_hash == hash;
}

void plan_process(const ProcessObject& process, const Measured& measured, ProcessPlan& plan) {
  Planner(process, measured, plan).decide();
}

}  // namespace keelson::process
