#include "tests/support/child.h"

#include <absl/strings/str_join.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "tests/support/check.h"

namespace keelson::test {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environment_with(const std::map<std::string, std::string>& added) {
  std::vector<std::string> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view text = *variable;
    if (!added.contains(std::string(text.substr(0, text.find('='))))) variables.emplace_back(text);
  }
  for (const auto& [name, value] : added) variables.push_back(fmt::format("{}={}", name, value));
  return variables;
}

}  // namespace

Child::Child(const Command& command) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const auto input = write_file(outputs_ / "in", command.input);
  const auto output = write_file(outputs_ / "out", "");
  const auto errors = write_file(outputs_ / "err", "");
  posix_spawn_file_actions_addopen(&actions, 0, input.c_str(), O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, 1, output.c_str(), O_WRONLY | O_APPEND, 0);
  posix_spawn_file_actions_addopen(&actions, 2, errors.c_str(), O_WRONLY | O_APPEND, 0);
  posix_spawn_file_actions_addclosefrom_np(&actions, 3);
  if (!command.directory.empty()) {
    posix_spawn_file_actions_addchdir_np(&actions, command.directory.c_str());
  }

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);

  auto words = command.words;
  auto variables = environment_with(command.environment);
  const int error = posix_spawnp(&pid_, words.at(0).c_str(), &actions, &attributes,
                                 pointers_to(words).data(), pointers_to(variables).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw std::runtime_error(fmt::format("cannot run {}: {}", words[0], std::strerror(error)));
  }
  pidfd_ = static_cast<int>(::syscall(SYS_pidfd_open, pid_, 0));
}

// The program is reaped only here, so its id cannot pass to a stranger while this object lives.
Child::~Child() {
  ::kill(-pid_, SIGKILL);
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
  ::close(pidfd_);
}

std::string Child::out() const { return read_file(outputs_ / "out"); }
std::string Child::err() const { return read_file(outputs_ / "err"); }

bool Child::prints(std::string_view text, std::chrono::milliseconds limit) {
  const auto printed = [&] { return (out() + err()).find(text) != std::string::npos; };
  return eventually([&] { return printed() || !running(); }, limit) && printed();
}

bool Child::ended_within(std::chrono::milliseconds limit) {
  pollfd ended{.fd = pidfd_, .events = POLLIN};
  if (TEMP_FAILURE_RETRY(::poll(&ended, 1, static_cast<int>(limit.count()))) != 1) return false;
  siginfo_t info{};
  ::waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOWAIT);
  exit_code_ = info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
  return true;
}

bool Child::running() { return !ended_within({}); }

int Child::wait(std::chrono::milliseconds limit) {
  if (!ended_within(limit)) throw std::runtime_error("the program did not end:\n" + out() + err());
  return *exit_code_;
}

int Child::stop(int signal) {
  ::kill(pid_, signal);
  return wait();
}

Finished run(const Command& command) {
  Child child(command);
  const int code = child.wait();
  return {code, child.out(), child.err()};
}

std::string run_ok(const Command& command) {
  Finished finished = run(command);
  if (finished.code != 0) {
    throw std::runtime_error(fmt::format("`{}` exited with {}:\n{}{}",
                                         absl::StrJoin(command.words, " "), finished.code,
                                         finished.out, finished.err));
  }
  return std::move(finished.out);
}

}  // namespace keelson::test
