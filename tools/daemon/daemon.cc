#include "tools/daemon/daemon.h"

#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <map>
#include <system_error>

#include "tools/daemon/allocator.h"

namespace keelson::cli {
namespace {

// The protocol of sd_notify(3): one datagram to a path, or to an abstract name after '@'.
void notify_systemd(std::string_view state) {
  const char* variable = std::getenv("NOTIFY_SOCKET");
  const std::string_view path = variable == nullptr ? "" : variable;
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() > sizeof address.sun_path) return;
  path.copy(address.sun_path, path.size());
  if (path.front() == '@') address.sun_path[0] = '\0';
  const int socket = ::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  const auto length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size());
  if (::sendto(socket, state.data(), state.size(), MSG_NOSIGNAL,
               reinterpret_cast<const sockaddr*>(&address), length) < 0) {
    spdlog::warn("cannot notify systemd at {}: {}", path, std::generic_category().message(errno));
  }
  if (socket >= 0) ::close(socket);
}

}  // namespace

StopSignals::StopSignals() {
  sigemptyset(&signals_);
  sigaddset(&signals_, SIGINT);
  sigaddset(&signals_, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  std::signal(SIGPIPE, SIG_IGN);  // Whoever reads the log may leave first.
}

void StopSignals::serve_until_stopped() const {
  notify_systemd("READY=1");
  int signal = 0;
  const timespec pause{.tv_sec = 1};
  while ((signal = sigtimedwait(&signals_, nullptr, &pause)) < 0) give_back_memory();
  spdlog::info("stopping on SIG{}", sigabbrev_np(signal));
  notify_systemd("STOPPING=1");
  pthread_sigmask(SIG_UNBLOCK, &signals_, nullptr);
}

Result<> set_log_level(std::string_view level) {
  const std::map<std::string_view, spdlog::level::level_enum> levels = {
      {"debug", spdlog::level::debug},    {"info", spdlog::level::info},
      {"warn", spdlog::level::warn},      {"error", spdlog::level::err},
      {"panic", spdlog::level::critical}, {"fatal", spdlog::level::critical}};
  const auto found = levels.find(level);
  if (found == levels.end()) {
    return fail(Code::invalid_argument,
                "--log-level is {:?}; use debug, info, warn, error, panic or fatal", level);
  }
  spdlog::set_level(found->second);
  return {};
}

void raise_open_file_limit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace keelson::cli
