#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <thread>

#include "controllers/shim/posix.h"
#include "tools/drill/lab/attendants.h"

namespace keelson::drill {
namespace {

constexpr int cannot_execute = 127;
constexpr int signal_base = 128;

template <typename T>
void tell_owner(const T& value) {
  ::send(STDIN_FILENO, &value, sizeof(value), MSG_NOSIGNAL);
}

[[noreturn]] void become(Words words, const sigset_t& blocked) {
  ::setpgid(0, 0);  // A program that signals its group must not reach its keeper.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::sigprocmask(SIG_UNBLOCK, &blocked, nullptr);
  std::signal(SIGXFSZ, SIG_DFL);
  ::dup2(shim::open_fd("/dev/null", O_RDONLY).get(), STDIN_FILENO);
  ::close(janitor_descriptor);
  std::vector<char*> pointers(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  ::execvp(pointers[0], pointers.data());
  fmt::print(stderr, "cannot run {}: {}\n", words[0], shim::errno_text());
  ::_exit(cannot_execute);
}

// False once no child is left.
bool reap(pid_t program) {
  while (true) {
    int status = 0;
    const pid_t ended = ::waitpid(-1, &status, WNOHANG);
    if (ended <= 0) return ended == 0;
    if (ended != program) continue;
    tell_owner<int>(WIFEXITED(status) ? WEXITSTATUS(status) : signal_base + WTERMSIG(status));
  }
}

// Each pass catches what the one before missed by a fork. A program that has become another user
// cannot be killed, so there is a limit.
void kill_all_below(pid_t program) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (reap(program) && std::chrono::steady_clock::now() < deadline) {
    for (const shim::Identity& each : shim::with_descendants(shim::children_of(::getpid()))) {
      shim::send_signal(each, SIGKILL);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

}  // namespace

int run_keeper(const Words& words) {
  ::prctl(PR_SET_NAME, "drill-keeper");  // So that it survives `killall keelson`.
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  sigset_t awaited;
  sigemptyset(&awaited);
  for (const int each : {SIGCHLD, SIGTERM, SIGINT, SIGHUP}) sigaddset(&awaited, each);
  ::sigprocmask(SIG_BLOCK, &awaited, nullptr);
  const Descriptor signals(::signalfd(-1, &awaited, SFD_CLOEXEC));

  const pid_t program = signals && !words.empty() ? ::fork() : -1;
  if (program < 0) return 1;
  if (program == 0) become(words, awaited);
  tell_owner(shim::identify(program).value_or(shim::Identity{program}));

  while (reap(program)) {
    std::array<pollfd, 2> events = {{{STDIN_FILENO, POLLIN}, {signals.get(), POLLIN}}};
    if (::poll(events.data(), events.size(), -1) <= 0) continue;
    signalfd_siginfo signal{};
    const bool child_ended = events[0].revents == 0 &&
                             ::read(signals.get(), &signal, sizeof(signal)) > 0 &&
                             signal.ssi_signo == SIGCHLD;
    if (child_ended) continue;
    kill_all_below(program);
    break;
  }
  return 0;
}

}  // namespace keelson::drill
