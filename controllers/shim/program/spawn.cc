#include "controllers/shim/program/spawn.h"

#include <grp.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <tuple>

#include "controllers/shim/program/cgroup.h"
#include "controllers/shim/program/system.h"

namespace keelson::shim {
namespace {

void connect_streams(const Streams& streams) {
  if (::dup2(streams.input, STDIN_FILENO) < 0 || ::dup2(streams.output, STDOUT_FILENO) < 0 ||
      ::dup2(streams.errors, STDERR_FILENO) < 0) {
    fail("cannot connect the standard streams");
  }
  if (streams.terminal && ::ioctl(STDIN_FILENO, TIOCSCTTY, 0) != 0)
    fail("cannot take the terminal");
}

// The server raises its own limit, but a program that uses select() breaks above the usual one.
void restore_open_files_limit() {
  rlimit64 limit{};
  if (::getrlimit64(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = std::min<rlim64_t>(limit.rlim_max, FD_SETSIZE);
  ::setrlimit64(RLIMIT_NOFILE, &limit);
}

void apply_limits(const std::vector<Limit>& limits) {
  restore_open_files_limit();
  for (const Limit& limit : limits) {
    const auto value = static_cast<rlim64_t>(limit.value);
    const rlimit64 both{.rlim_cur = value, .rlim_max = value};
    if (::setrlimit64(static_cast<__rlimit_resource>(limit.resource), &both) != 0) {
      fail("cannot set a limit to " + std::to_string(limit.value));
    }
  }
}

void become(const User& user) {
  if (user.uid < 0) return;
  const std::vector<gid_t> groups(user.groups.begin(), user.groups.end());
  if (::setgroups(groups.size(), groups.data()) != 0 ||
      ::setgid(static_cast<gid_t>(user.gid)) != 0 || ::setuid(static_cast<uid_t>(user.uid)) != 0) {
    fail("cannot become user " + std::to_string(user.uid));
  }
}

std::vector<char*> c_strings(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

[[noreturn]] void exec(const Launch& launch, Program program, const Streams& streams) {
  mark_self(launch.mark);
  join_cgroup(launch.cgroup);
  ::setsid();
  ::umask(S_IWGRP | S_IWOTH);
  connect_streams(streams);
  apply_limits(launch.limits);
  become(launch.user);
  if (::chdir(program.working_directory.c_str()) != 0) {
    fail("cannot enter " + program.working_directory);
  }
  const std::string name = program.command.empty() ? "" : program.command.front();
  if (const auto path = find_program(name, search_path_of(program), ".")) {
    sigset_t none;
    ::sigemptyset(&none);
    ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
    ::execve(path->c_str(), c_strings(program.command).data(),
             c_strings(program.environment).data());
  }
  fail("cannot run " + name);
}

}  // namespace

int spawn(const Launch& launch, const Program& program, const Streams& streams) {
  Pipe report = make_pipe();  // A successful exec closes it with nothing written.
  const pid_t pid = ::fork();
  if (pid < 0) fail("cannot fork");
  if (pid == 0) {
    try {
      exec(launch, program, streams);
    } catch (const std::exception& failure) {
      write_fully(report.write.get(), failure.what());
    }
    ::_exit(EXIT_FAILURE);
  }
  report.write = {};
  const std::string cause = read_to_end(report.read.get()).value_or("");
  if (cause.empty()) return pid;
  ::waitpid(pid, nullptr, 0);
  throw Failure(cause);
}

void give_to_user(const Launch& launch, int fd) {
  if (launch.user.uid < 0) return;
  std::ignore =
      ::fchown(fd, static_cast<uid_t>(launch.user.uid), static_cast<gid_t>(launch.user.gid));
}

}  // namespace keelson::shim
