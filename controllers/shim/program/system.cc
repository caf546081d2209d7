#include "controllers/shim/program/system.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <cstdlib>

#include "controllers/shim/proc.h"

namespace keelson::shim {
namespace {

sigset_t signal_set(std::initializer_list<int> signals) {
  sigset_t set;
  ::sigemptyset(&set);
  for (const int signal : signals) ::sigaddset(&set, signal);
  return set;
}

}  // namespace

void fail(const std::string& what) { throw Failure(what + ": " + errno_text()); }

std::int64_t unix_millis() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<Millis>(now).count();
}

int millis_until(Clock::time_point deadline) {
  if (deadline == never) return -1;
  const std::int64_t left = std::chrono::ceil<Millis>(deadline - Clock::now()).count();
  return static_cast<int>(std::clamp<std::int64_t>(left, 0, INT_MAX));
}

Pipe make_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot make a pipe");
  return {.read = Fd(ends[0]), .write = Fd(ends[1])};
}

void make_nonblocking(const Fd& fd) {
  ::fcntl(fd.get(), F_SETFL, ::fcntl(fd.get(), F_GETFL) | O_NONBLOCK);
}

Fd signal_fd(std::initializer_list<int> signals) {
  const sigset_t set = signal_set(signals);
  Fd fd(::signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd) fail("cannot wait for signals");
  return fd;
}

int fork_helper(const Fd& kept, const std::function<int(const Fd&)>& task) {
  const pid_t parent = ::getpid();
  const pid_t pid = ::fork();
  if (pid < 0) fail("cannot fork");
  if (pid > 0) return pid;

  constexpr int first_free = STDERR_FILENO + 1;
  ::dup3(kept.get(), first_free, O_CLOEXEC);
  ::closefrom(first_free + 1);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (::getppid() != parent) ::_exit(EXIT_FAILURE);  // It died too early for that signal.
  const sigset_t terminate = signal_set({SIGTERM});
  ::pthread_sigmask(SIG_UNBLOCK, &terminate, nullptr);
  try {
    ::_exit(task(Fd(first_free)));
  } catch (...) {  // Unwinding further would run the shim's own loop in this copy.
    ::_exit(EXIT_FAILURE);
  }
}

int exit_code_of(int wait_status) {
  constexpr int signal_base = 128;
  return WIFSIGNALED(wait_status) ? signal_base + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

void kill_descendants() {
  constexpr useconds_t pause_us = 2000;
  while (true) {
    pid_t reaped = 1;
    while (reaped > 0) reaped = ::waitpid(-1, nullptr, WNOHANG);
    if (reaped < 0) return;
    for (const Identity& process : with_descendants(children_of(::getpid()))) {
      send_signal(process, SIGKILL);
    }
    ::usleep(pause_us);
  }
}

}  // namespace keelson::shim
