#include "controllers/shim/program/clear.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "controllers/shim/program/cgroup.h"
#include "controllers/shim/program/system.h"
#include "controllers/shim/survivors.h"

namespace keelson::shim {
namespace {

// An outcome that the old shim recorded before it died is kept.
State closing_record(const Launch& launch, const std::optional<State>& last) {
  State state = last.value_or(State{});
  if (!last) state.notes = launch.notes;
  const std::string this_boot = boot_id();
  const bool other_boot = last && last->boot_id != this_boot;
  if (state.cause == Cause::none) {
    state.cause = other_boot ? Cause::rebooted : Cause::lost;
    state.message.clear();
  }
  // If this shim dies too, the next must not take another boot's or directory's process for ours.
  if (other_boot || state.mark != launch.mark) state.main = {};
  if (state.finished_unix_ms == 0) state.finished_unix_ms = unix_millis();
  state.boot_id = this_boot;
  state.mark = launch.mark;
  state.shim = identify(::getpid()).value_or(Identity{});
  state.phase = Phase::stopping;
  state.grace_ms = 0;  // This shim takes no requests, so there is no point in hurrying it.
  state.ready = false;
  return state;
}

// Survivors are not our children, so there is no signal to wait for.
void stop_survivors(const Launch& launch, const std::optional<State>& last) {
  constexpr useconds_t pause_us = 20'000;
  const Clock::time_point kill_at = Clock::now() + Millis(launch.grace_ms);
  std::vector<Identity> told;
  while (true) {
    std::erase_if(told, [](const Identity& process) { return !is_alive(process); });
    const bool overdue = Clock::now() >= kill_at;
    // Those that were told may start others to help them stop, which are left alone until then.
    if (told.empty() || overdue) {
      for (const Identity& process : find_survivors(launch.mark, last)) {
        if (std::ranges::find(told, process) == told.end()) told.push_back(process);
      }
      if (told.empty() && !is_cgroup_populated(launch.cgroup)) return;
      if (overdue) kill_cgroup(launch.cgroup);
      for (const Identity& process : told) {
        send_signal(process, overdue ? SIGKILL : SIGTERM);
        send_signal(process, SIGCONT);
      }
    }
    ::usleep(pause_us);
  }
}

}  // namespace

void clear_lost_run(const Launch& launch, const RunDirectory& directory,
                    const std::function<void()>& accepted) {
  State state = closing_record(launch, directory.inherited());
  if (!directory.publish(state)) fail("cannot write the record in " + launch.directory);
  accepted();
  stop_survivors(launch, directory.inherited());
  remove_cgroup(launch.cgroup);
  state.phase = Phase::finished;
  directory.publish_last(state);
}

}  // namespace keelson::shim
