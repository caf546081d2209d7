// The shim: reads a launch from standard input, answers on standard output, and detaches.
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <csignal>
#include <cstdlib>

#include "controllers/shim/program/clear.h"
#include "controllers/shim/program/run_directory.h"
#include "controllers/shim/program/supervisor.h"
#include "controllers/shim/program/system.h"

namespace keelson::shim {
namespace {

// Signals that the server ignored would stay ignored in every program.
void reset_signals() {
  sigset_t all;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, nullptr);
  // Directly, since glibc's sigaction refuses the two signals that its posix_spawn leaves ignored.
  const struct sigaction all_zero{};  // SIG_DFL, whatever the kernel's layout.
  for (int signal = 1; signal < NSIG; ++signal) {
    ::syscall(SYS_rt_sigaction, signal, &all_zero, nullptr, NSIG / CHAR_BIT);
  }
}

// The first process exits at once, so that the server has no child to reap later.
void detach() {
  const pid_t pid = ::fork();
  if (pid < 0) fail("cannot fork");
  if (pid > 0) ::_exit(EXIT_SUCCESS);
  ::setsid();
  ::umask(S_IRWXG | S_IRWXO);
  ::prctl(PR_SET_NAME, "keelson-shim");
  if (::prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) fail("cannot become a subreaper");
}

void silence(int standard_fd) {
  const int null = ::open("/dev/null", O_RDWR);
  if (::dup2(null, standard_fd) < 0) fail("cannot open /dev/null");
  if (null > STDERR_FILENO) ::close(null);
}

void accept_launch() {
  write_fully(STDOUT_FILENO, launch_accepted);
  silence(STDOUT_FILENO);
}

void run() {
  ::closefrom(STDERR_FILENO + 1);
  reset_signals();
  const auto launch = decode_launch(read_to_end(STDIN_FILENO).value_or(""));
  if (!launch) throw Failure("the shim cannot read its launch record");
  silence(STDIN_FILENO);
  silence(STDERR_FILENO);
  detach();

  auto directory = RunDirectory::take(launch->directory);
  if (directory && launch->clear) {
    clear_lost_run(*launch, *directory, accept_launch);
    return;
  }
  const auto may_follow = [&](const std::optional<State>& last) {
    return !last || (last->run < launch->run && last->phase == Phase::finished);
  };
  if (!directory || !may_follow(directory->inherited())) {
    accept_launch();
    return;
  }
  Supervisor supervisor(*launch, *directory);
  supervisor.start();
  accept_launch();
  supervisor.supervise();
}

}  // namespace
}  // namespace keelson::shim

int main() {
  try {
    keelson::shim::run();
    return EXIT_SUCCESS;
  } catch (const std::exception& failure) {
    keelson::shim::write_fully(STDOUT_FILENO, failure.what());
    return EXIT_FAILURE;
  }
}
