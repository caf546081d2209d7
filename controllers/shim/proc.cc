#include "controllers/shim/proc.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <string_view>
#include <utility>

#include "controllers/shim/posix.h"

namespace keelson::shim {
namespace {

struct ProcStat {
  Identity identity;
  std::int64_t parent = 0;
  bool alive = false;
};

std::string proc_path(std::int64_t pid, const std::string& entry) {
  return "/proc/" + std::to_string(pid) + "/" + entry;
}

std::optional<ProcStat> read_stat(std::int64_t pid) {
  // Fields are numbered as in proc(5).
  constexpr std::size_t state = 3;
  constexpr std::size_t parent = 4;
  constexpr std::size_t threads = 20;
  constexpr std::size_t start_time = 22;

  const auto text = read_path(proc_path(pid, "stat"));
  // The second field is the program's name, which may hold spaces and parentheses.
  const std::size_t name_end = text ? text->rfind(") ") : std::string::npos;
  if (!text || name_end == std::string::npos) return std::nullopt;
  std::string_view rest = std::string_view(*text).substr(name_end + 2);
  std::array<std::string_view, start_time + 1> fields;
  for (std::size_t i = state; i < fields.size(); ++i) fields[i] = take_word(rest);

  const auto start_ticks = parse_integer(fields[start_time]);
  if (!start_ticks) return std::nullopt;
  // A process whose first thread has ended looks like a zombie while its other threads run.
  const bool ended = (fields[state] == "Z" || fields[state] == "X") &&
                     parse_integer(fields[threads]).value_or(0) <= 1;
  return ProcStat{.identity = {.pid = static_cast<int>(pid), .start_ticks = *start_ticks},
                  .parent = parse_integer(fields[parent]).value_or(0),
                  .alive = !ended};
}

std::vector<std::int64_t> possible_children(int pid) {
  // Kernels built without CONFIG_PROC_CHILDREN leave only the slow way.
  if (::access("/proc/thread-self/children", F_OK) != 0) return numbered_entries("/proc");
  std::vector<std::int64_t> pids;
  for (const std::int64_t thread : numbered_entries(proc_path(pid, "task"))) {
    const std::string listing =
        read_path(proc_path(pid, "task/" + std::to_string(thread) + "/children")).value_or("");
    for (std::string_view rest = listing; !rest.empty();) {
      if (const auto child = parse_integer(take_word(rest))) pids.push_back(*child);
    }
  }
  return pids;
}

bool carries_mark(std::int64_t pid, std::int64_t mark) {
  rlimit64 limit{};
  if (::prlimit64(static_cast<pid_t>(pid), RLIMIT_LOCKS, nullptr, &limit) == 0) {
    return limit.rlim_cur == static_cast<rlim64_t>(mark);
  }
  // Root in a container may lack the right to ask about other users, but can read the answer.
  if (errno != EPERM || ::geteuid() != 0) return false;
  const std::string limits = read_path(proc_path(pid, "limits")).value_or("");
  return limits.find(" " + std::to_string(mark) + " ") != std::string::npos;
}

}  // namespace

std::string boot_id() {
  const std::string line = read_path("/proc/sys/kernel/random/boot_id").value_or("");
  return line.substr(0, line.find('\n'));
}

std::optional<Identity> identify(int pid) {
  const auto stat = read_stat(pid);
  if (!stat) return std::nullopt;
  return stat->identity;
}

bool is_alive(const Identity& process) {
  const auto stat = read_stat(process.pid);
  return stat && stat->alive && stat->identity == process;
}

void send_signal(const Identity& process, int signal) {
  // The handle is opened before the check, so a pid reused after the check is not signalled.
  // glibc 2.36 declares these calls without C linkage.
  const Fd handle(static_cast<int>(::syscall(SYS_pidfd_open, process.pid, 0)));
  if (handle && identify(process.pid) == process) {
    ::syscall(SYS_pidfd_send_signal, handle.get(), signal, nullptr, 0);
  }
}

std::vector<Identity> children_of(int pid) {
  // The kernel may leave out a living child while another one exits, so read until it agrees.
  constexpr int most_readings = 4;
  std::vector<std::int64_t> candidates = possible_children(pid);
  for (int readings = 1; readings < most_readings && !candidates.empty(); ++readings) {
    const std::vector<std::int64_t> earlier = std::exchange(candidates, possible_children(pid));
    if (earlier == candidates) break;
  }
  std::vector<Identity> children;
  for (const std::int64_t candidate : candidates) {
    const auto stat = read_stat(candidate);
    if (stat && stat->parent == pid) children.push_back(stat->identity);
  }
  return children;
}

std::vector<Identity> with_descendants(std::vector<Identity> roots) {
  for (std::size_t next = 0; next < roots.size(); ++next) {
    const Identity parent = roots[next];
    const std::vector<Identity> children = children_of(parent.pid);
    if (identify(parent.pid) == parent) roots.insert(roots.end(), children.begin(), children.end());
  }
  return roots;
}

void mark_self(std::int64_t mark) {
  rlimit64 limit{};
  if (::getrlimit64(RLIMIT_LOCKS, &limit) != 0) return;
  limit.rlim_cur = static_cast<rlim64_t>(mark);
  ::setrlimit64(RLIMIT_LOCKS, &limit);
}

std::vector<Identity> marked_processes(std::int64_t mark) {
  std::vector<Identity> marked;
  if (mark <= 0) return marked;
  const pid_t self = ::getpid();
  for (const std::int64_t pid : numbered_entries("/proc")) {
    if (pid == self || !carries_mark(pid, mark)) continue;
    const auto stat = read_stat(pid);
    // Asked again, in case the pid changed hands before its start time was read.
    if (stat && stat->alive && carries_mark(pid, mark)) marked.push_back(stat->identity);
  }
  return marked;
}

}  // namespace keelson::shim
