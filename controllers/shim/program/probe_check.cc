#include "controllers/shim/program/probe_check.h"

#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <memory>

#include "controllers/shim/program/spawn.h"
#include "controllers/shim/program/system.h"

namespace keelson::shim {
namespace {

bool wait_until_ready(const Fd& fd, short event, Clock::time_point deadline) {
  pollfd wanted{.fd = fd.get(), .events = event, .revents = 0};
  return ::poll(&wanted, 1, millis_until(deadline)) > 0;
}

void check_command(const Launch& launch, const Probe& probe, Clock::time_point deadline) {
  Program program = launch.main;
  program.command = probe.command;
  const int pid = spawn(launch, program, {});
  const Fd handle(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0)));
  int status = 0;
  const bool ended =
      wait_until_ready(handle, POLLIN, deadline) && ::waitpid(pid, &status, 0) == pid;
  kill_descendants();
  if (!ended) throw Failure("the command timed out");
  if (status != 0) throw Failure("the command exited with " + std::to_string(exit_code_of(status)));
}

std::string authority_of(const Probe& probe) {
  const bool is_ipv6 = probe.host.find(':') != std::string::npos;
  return (is_ipv6 ? "[" + probe.host + "]" : probe.host) + ":" + std::to_string(probe.port);
}

Fd connect_probe(const Probe& probe, Clock::time_point deadline) {
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (::getaddrinfo(probe.host.c_str(), std::to_string(probe.port).c_str(), &hints, &found) != 0) {
    throw Failure(probe.host + " is not an IP address");
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> address(found, ::freeaddrinfo);
  Fd socket(::socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  int error = ::connect(socket.get(), address->ai_addr, address->ai_addrlen) == 0 ? 0 : errno;
  if (error == EINPROGRESS) {
    error = ETIMEDOUT;
    socklen_t size = sizeof error;
    if (wait_until_ready(socket, POLLOUT, deadline)) {
      ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size);
    }
  }
  errno = error;
  if (error != 0) fail("cannot connect to " + authority_of(probe));
  return socket;
}

// Reads on to the end of a short reply, since hanging up early makes servers log an error.
std::string read_reply(const Fd& socket, Clock::time_point deadline) {
  constexpr std::size_t enough_bytes = 16 * 1024;
  constexpr Millis patience(50);
  std::string reply;
  std::array<char, 4096> buffer{};
  while (reply.size() < enough_bytes && wait_until_ready(socket, POLLIN, deadline)) {
    const ssize_t count = ::read(socket.get(), buffer.data(), buffer.size());
    if (count <= 0) break;
    reply.append(buffer.data(), static_cast<std::size_t>(count));
    if (reply.find('\n') != std::string::npos) {
      deadline = std::min(deadline, Clock::now() + patience);
    }
  }
  return reply;
}

void check_http(const Probe& probe, Clock::time_point deadline) {
  constexpr int first_good_status = 200;
  constexpr int first_bad_status = 400;
  const Fd socket = connect_probe(probe, deadline);
  const std::string get = "GET " + probe.path;
  write_fully(socket.get(), get + " HTTP/1.1\r\nHost: " + authority_of(probe) +
                                "\r\nUser-Agent: keelson-probe\r\nAccept: */*"
                                "\r\nConnection: close\r\n\r\n");
  const std::string reply = read_reply(socket, deadline);
  std::string_view rest = reply;
  const bool is_http = take_word(rest).starts_with("HTTP/1.");
  const auto status = parse_integer(rest.substr(0, 3));
  if (!is_http || !status) throw Failure(get + " got no HTTP reply in time");
  if (*status < first_good_status || *status >= first_bad_status) {
    throw Failure(get + " returned " + std::to_string(*status));
  }
}

}  // namespace

void check_probe(const Launch& launch, const Probe& probe) {
  const Clock::time_point deadline = Clock::now() + Millis(probe.timeout_ms);
  switch (probe.kind) {
    case ProbeKind::exec:
      check_command(launch, probe, deadline);
      break;
    case ProbeKind::tcp:
      connect_probe(probe, deadline);
      break;
    case ProbeKind::http:
      check_http(probe, deadline);
      break;
    case ProbeKind::none:
      break;
  }
}

}  // namespace keelson::shim
