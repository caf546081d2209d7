#include "controllers/shim/program/guard.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <utility>

#include "controllers/shim/program/cgroup.h"
#include "controllers/shim/program/lease_watch.h"
#include "controllers/shim/program/system.h"

namespace keelson::shim {
namespace {

std::pair<Fd, Fd> make_socket_pair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail("cannot make a socket pair");
  }
  return {Fd(ends[0]), Fd(ends[1])};
}

bool hangs_up(int fd, int within_ms) {
  pollfd readable{.fd = fd, .events = POLLIN, .revents = 0};
  return ::poll(&readable, 1, within_ms) > 0;
}

// A process that has dropped the mark is still found below the shim, or below one that has it.
void kill_run(const Launch& launch, const Identity& shim) {
  constexpr useconds_t pause_us = 5000;
  for (bool found = true; found;) {
    std::vector<Identity> roots = marked_processes(launch.mark);
    roots.push_back(shim);
    found = false;
    const std::vector<Identity> tree = with_descendants(std::move(roots));
    kill_cgroup(launch.cgroup);
    for (const Identity& process : tree) {
      if (process == shim || process.pid == ::getpid() || !is_alive(process)) continue;
      send_signal(process, SIGKILL);
      found = true;
    }
    if (found) ::usleep(pause_us);
  }
}

void stand_guard(const Launch& launch, const Fence& fence, const Identity& shim, int tie) {
  LeaseWatch lease(fence);
  std::array<pollfd, 2> fds{{{tie, POLLIN, 0}, {lease.alarm(), POLLIN, 0}}};
  while (fds[0].revents == 0 && !(lease.has_run_out() && lease.time_until_kill() == Millis())) {
    ::poll(fds.data(), fds.size(), -1);
  }
  // A shim that was frozen just before a start would go on with it when it is thawed.
  constexpr int recheck_ms = 250;
  do {
    kill_run(launch, shim);
  } while (!hangs_up(tie, recheck_ms));
  kill_run(launch, shim);
}

}  // namespace

Guard::Guard(const Launch& launch, const Fence& fence) {
  auto [ours, theirs] = make_socket_pair();
  const Identity shim = identify(::getpid()).value_or(Identity{});
  // As fork, but with no signal at its end.
  pid_ = static_cast<int>(::syscall(SYS_clone, 0, 0, 0, 0, 0));
  if (pid_ < 0) fail("cannot start its guard");
  if (pid_ > 0) {
    tie_ = std::move(ours);
    return;
  }
  constexpr int tie = STDERR_FILENO + 1;
  ::dup2(theirs.get(), tie);
  ::closefrom(tie + 1);
  ::close(STDOUT_FILENO);  // It may still lead to the server, which waits for the shim's answer.
  ::setsid();
  ::prctl(PR_SET_NAME, "keelson-fence");
  // So it counts as a survivor, and no later run starts while it could mistake that one for ours.
  mark_self(launch.mark);
  try {
    stand_guard(launch, fence, shim, tie);
  } catch (...) {  // Unwinding further would run the shim's own loop in this copy.
    kill_run(launch, shim);
  }
  ::_exit(EXIT_SUCCESS);
}

Guard::~Guard() {
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, __WALL);
}

bool Guard::has_died() const { return hangs_up(tie_.get(), 0); }

// The shim holds both ends. Whichever is closed first as it dies, the other one signals.
Tripwire::Tripwire(int group) {
  auto [one, other] = make_socket_pair();
  for (const Fd* end : {&one, &other}) {
    if (::fcntl(end->get(), F_SETSIG, SIGKILL) != 0 || ::fcntl(end->get(), F_SETOWN, -group) != 0) {
      fail("cannot tie the program to its shim");
    }
  }
  for (const Fd* end : {&one, &other}) ::fcntl(end->get(), F_SETFL, O_ASYNC);
  one_ = std::move(one);
  other_ = std::move(other);
}

Tripwire::~Tripwire() {
  for (const Fd* end : {&one_, &other_}) ::fcntl(end->get(), F_SETFL, 0);
}

}  // namespace keelson::shim
