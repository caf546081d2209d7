#include "controllers/shim/program/tree_stopper.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "controllers/shim/proc.h"
#include "controllers/shim/program/cgroup.h"

namespace keelson::shim {

void TreeStopper::kill_after(Millis grace) { kill_at_ = std::min(kill_at_, Clock::now() + grace); }

void TreeStopper::step(const std::vector<int>& spared, int guard) {
  // Orphans are handed to the shim without a signal, and a killed process may have just forked.
  constexpr Millis recheck(100);
  next_step_ = Clock::now() + recheck;

  std::vector<Identity> roots = children_of(::getpid());
  std::erase_if(roots, [&](const Identity& root) { return root.pid == guard; });
  if (Clock::now() >= kill_at_) {
    kill_cgroup(cgroup_);
    for (const Identity& process : with_descendants(roots)) send_signal(process, SIGKILL);
    return;
  }
  next_step_ = std::min(next_step_, kill_at_);

  // What a process starts after it was told is part of its stopping, and is left to finish.
  std::erase_if(roots, [&](const Identity& root) {
    return told_.contains({root.pid, root.start_ticks}) ||
           std::ranges::find(spared, root.pid) != spared.end();
  });
  for (const Identity& process : with_descendants(roots)) {
    if (!told_.emplace(process.pid, process.start_ticks).second) continue;
    send_signal(process, SIGTERM);
    send_signal(process, SIGCONT);  // A stopped process runs no handler.
  }
}

}  // namespace keelson::shim
