// controllers/shim/proc.h: finds and signals processes without mistaking one for another.
//
// A pid alone names nothing, since the kernel reuses it. Within one boot, a pid and a start time
// do. Callable from any thread.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace keelson::shim {

struct Identity {
  int pid = 0;
  std::int64_t start_ticks = 0;  // Since boot.

  bool operator==(const Identity&) const = default;
};

// Differs after each boot of the machine.
[[nodiscard]] std::string boot_id();

// Whoever has this pid now, dead or alive.
[[nodiscard]] std::optional<Identity> identify(int pid);

// False for a zombie, and for a stranger that has the same pid.
[[nodiscard]] bool is_alive(const Identity& process);

// Signals this very process, or nobody.
void send_signal(const Identity& process, int signal);

[[nodiscard]] std::vector<Identity> children_of(int pid);

// `roots` and all below them, parents first. A process that forks meanwhile may be missed.
[[nodiscard]] std::vector<Identity> with_descendants(std::vector<Identity> roots);

// A mark finds a program's descendants after their shim has died, when nothing else ties them
// together. It is kept in the soft limit on file locks: Linux has not enforced that limit since
// 2.4, it survives fork, exec and setsid, and unlike the environment no program overwrites it.
void mark_self(std::int64_t mark);
// The living processes, other than the caller, that carry `mark`.
[[nodiscard]] std::vector<Identity> marked_processes(std::int64_t mark);

}  // namespace keelson::shim
