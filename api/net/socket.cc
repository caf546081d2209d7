#include "api/net/socket.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <memory>
#include <system_error>
#include <vector>

namespace keelson::net {
namespace {

constexpr int socket_flags = SOCK_NONBLOCK | SOCK_CLOEXEC;

std::string errno_text(int number = errno) { return std::generic_category().message(number); }

struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t length = sizeof(storage);
  Descriptor directory;  // Kept open while a long Unix path is reached through it.

  [[nodiscard]] sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  [[nodiscard]] int family() const { return storage.ss_family; }
};

Result<SocketAddress> unix_address(const std::filesystem::path& path) {
  SocketAddress address{.length = sizeof(sockaddr_un)};
  auto& named = *reinterpret_cast<sockaddr_un*>(&address.storage);
  std::string name = path;
  if (name.size() >= sizeof(named.sun_path)) {
    address.directory =
        Descriptor(::open(path.parent_path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (!address.directory) return fail(Code::unavailable, "{}", errno_text());
    name = fmt::format("/proc/self/fd/{}/{}", address.directory.get(), path.filename().string());
  }
  if (name.size() >= sizeof(named.sun_path)) {
    return fail(Code::invalid_argument, "the socket's file name is too long");
  }
  named.sun_family = AF_UNIX;
  std::ranges::copy(name, named.sun_path);
  return address;
}

// IPv4 comes first, so that a server and its clients agree on what `localhost` means.
Result<std::vector<SocketAddress>> resolve(const Endpoint& endpoint) {
  std::vector<SocketAddress> addresses;
  if (endpoint.is_unix()) {
    KEELSON_LET(address, unix_address(endpoint.unix_path));
    addresses.push_back(std::move(address));
    return addresses;
  }
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  const int error =
      ::getaddrinfo(endpoint.host.c_str(), std::to_string(endpoint.port).c_str(), &hints, &first);
  if (error != 0) return fail(Code::unavailable, "{}", ::gai_strerror(error));
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owner(first, ::freeaddrinfo);
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    SocketAddress& address = addresses.emplace_back();
    address.length = entry->ai_addrlen;
    std::memcpy(&address.storage, entry->ai_addr, entry->ai_addrlen);
  }
  std::ranges::partition(addresses, [](const auto& a) { return a.family() == AF_INET; });
  return addresses;
}

Endpoint numeric_endpoint(SocketAddress& address) {
  std::array<char, NI_MAXHOST> host{};
  ::getnameinfo(address.get(), address.length, host.data(), host.size(), nullptr, 0,
                NI_NUMERICHOST);
  // The port lies at the same place in both families' addresses.
  return {.host = host.data(),
          .port = ntohs(reinterpret_cast<sockaddr_in*>(address.get())->sin_port)};
}

void set_option(int socket, int level, int name, int value) {
  ::setsockopt(socket, level, name, &value, sizeof(value));
}

// Accepted sockets inherit these from their listener.
Result<Descriptor> open_socket(int family) {
  Descriptor socket(::socket(family, SOCK_STREAM | socket_flags, 0));
  if (!socket) return fail(Code::unavailable, "{}", errno_text());
  if (family == AF_UNIX) return socket;
  set_option(socket.get(), IPPROTO_TCP, TCP_NODELAY, 1);
  // A silent peer that has vanished is noticed within a minute and a half.
  set_option(socket.get(), SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket.get(), IPPROTO_TCP, TCP_KEEPIDLE, 30);
  set_option(socket.get(), IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set_option(socket.get(), IPPROTO_TCP, TCP_KEEPCNT, 6);
  return socket;
}

Result<> remove_dead_socket(const std::string& path, SocketAddress& address) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0) return {};
  if (!S_ISSOCK(status.st_mode)) return fail(Code::already_exists, "a file is in the way");
  KEELSON_LET(probe, open_socket(AF_UNIX));
  if (::connect(probe.get(), address.get(), address.length) == 0 || errno != ECONNREFUSED) {
    return fail(Code::in_use, "another server is listening there");
  }
  ::unlink(path.c_str());
  return {};
}

Result<Descriptor> bind_first_address(Endpoint& endpoint) {
  KEELSON_LET(addresses, resolve(endpoint));
  SocketAddress& address = addresses.front();
  KEELSON_LET(socket, open_socket(address.family()));
  if (endpoint.is_unix()) {
    KEELSON_TRY(remove_dead_socket(endpoint.unix_path, address));
    // Linux gives the file this mode as it creates it, so it is never open to others.
    ::fchmod(socket.get(), S_IRUSR | S_IWUSR);
  } else {
    set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  }
  if (::bind(socket.get(), address.get(), address.length) != 0) {
    return fail(errno == EADDRINUSE ? Code::in_use : Code::unavailable, "{}", errno_text());
  }
  if (!endpoint.is_unix()) {
    ::getsockname(socket.get(), address.get(), &address.length);
    endpoint.port = numeric_endpoint(address).port;
  }
  return std::move(socket);
}

Error cannot_listen(const Endpoint& endpoint, const Error& cause) {
  return {cause.code, fmt::format("cannot listen on {}: {}", endpoint.url(), cause.message)};
}

Result<Descriptor> connect_address(SocketAddress& address, Clock::time_point deadline,
                                   const std::stop_token& stop) {
  KEELSON_LET(socket, open_socket(address.family()));
  int error = ::connect(socket.get(), address.get(), address.length) == 0 ? 0 : errno;
  if (error == EINPROGRESS) {
    const std::stop_callback interrupt(stop, [&socket] { ::shutdown(socket.get(), SHUT_RDWR); });
    error = ETIMEDOUT;
    socklen_t length = sizeof(error);
    if (wait_for_socket(socket.get(), POLLOUT, deadline)) {
      ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &length);
    }
  }
  if (stop.stop_requested()) return fail(Code::cancelled, "cancelled");
  if (error != 0) return fail(Code::unavailable, "{}", errno_text(error));
  return std::move(socket);
}

Result<Descriptor> connect_any_address(const Endpoint& endpoint, Clock::time_point deadline,
                                       const std::stop_token& stop) {
  KEELSON_LET(addresses, resolve(endpoint));
  Result<Descriptor> socket = connect_address(addresses.front(), deadline, stop);
  for (std::size_t i = 1; !socket && i < addresses.size(); ++i) {
    if (auto other = connect_address(addresses[i], deadline, stop)) socket = std::move(other);
  }
  return socket;
}

bool peer_is_owner(int socket) {
  ucred credentials{};
  socklen_t length = sizeof(credentials);
  return ::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &length) == 0 &&
         (credentials.uid == ::geteuid() || credentials.uid == 0);
}

Result<std::size_t> bytes_moved(ssize_t count) {
  if (count >= 0) return static_cast<std::size_t>(count);
  if (errno == EAGAIN || errno == EINTR) return 0;
  return fail(Code::unavailable, "{}", errno_text());
}

}  // namespace

Result<Descriptor> bind_socket(Endpoint& endpoint) {
  auto socket = bind_first_address(endpoint);
  if (!socket) return fail(cannot_listen(endpoint, socket.error()));
  return socket;
}

Result<> start_listening(int socket, const Endpoint& endpoint) {
  if (::listen(socket, SOMAXCONN) == 0) return {};
  return fail(cannot_listen(endpoint, {Code::in_use, errno_text()}));
}

Result<Accepted> accept_socket(int listener) {
  SocketAddress address;
  Accepted accepted{
      .socket = Descriptor(::accept4(listener, address.get(), &address.length, socket_flags))};
  if (!accepted.socket) {
    const bool starved = errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM;
    if (starved) return fail(Code::overloaded, "{}", errno_text());
  } else if (address.family() == AF_UNIX) {
    accepted.peer.address = "unix";
    accepted.peer.is_owner = peer_is_owner(accepted.socket.get());
  } else {
    accepted.peer.address = numeric_endpoint(address).authority();
  }
  return accepted;
}

Result<Descriptor> connect_socket(const Endpoint& endpoint, Clock::time_point deadline,
                                  const std::stop_token& stop) {
  auto socket = connect_any_address(endpoint, deadline, stop);
  if (socket) return socket;
  return fail(socket.error().code, "cannot connect to {}: {}", endpoint.url(),
              socket.error().message);
}

Result<std::size_t> receive_some(int socket, std::span<char> buffer) {
  const ssize_t count = ::recv(socket, buffer.data(), buffer.size(), 0);
  if (count == 0) return fail(Code::not_found, "the other end closed the connection");
  return bytes_moved(count);
}

Result<std::size_t> send_some(int socket, std::string_view bytes) {
  return bytes_moved(::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL));
}

bool wait_for_socket(int socket, short events, Clock::time_point deadline) {
  constexpr std::chrono::milliseconds longest_poll = std::chrono::hours(1);
  pollfd entry{.fd = socket, .events = events};
  do {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    const auto wait = std::clamp(left, std::chrono::milliseconds(0), longest_poll);
    if (::poll(&entry, 1, static_cast<int>(wait.count())) > 0) return true;
  } while (Clock::now() < deadline);
  return false;
}

}  // namespace keelson::net
