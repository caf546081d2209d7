#include "tests/controllers/service/sockets.h"

#include <poll.h>

#include <cerrno>
#include <system_error>

#include "api/net/socket.h"
#include "controllers/service/acceptor.h"
#include "tests/support/check.h"

namespace keelson::test {
namespace {

constexpr int socket_patience_seconds = 60;

size_t checked(ssize_t result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return static_cast<size_t>(result);
}

}  // namespace

service::Address on_loopback(int port) { return *service::Address::parse("127.0.0.1", port); }

Wire::Wire(Descriptor socket) : socket_(std::move(socket)) {
  const timeval patience{.tv_sec = socket_patience_seconds};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    checked(::setsockopt(fd(), SOL_SOCKET, option, &patience, sizeof(patience)), "setsockopt");
  }
}

Wire Wire::to(const service::Address& address, int type) {
  Wire wire(Descriptor(::socket(address.family(), type | SOCK_CLOEXEC, 0)));
  checked(::connect(wire.fd(), address.get(), address.size()), "connect");
  return wire;
}

void Wire::send(std::string_view bytes, int flags) const {
  while (!bytes.empty()) {
    bytes.remove_prefix(
        checked(::send(fd(), bytes.data(), bytes.size(), flags | MSG_NOSIGNAL), "send"));
  }
}

void Wire::finish() const { checked(::shutdown(fd(), SHUT_WR), "shutdown"); }

void Wire::reset() {
  service::arm_reset(socket_);
  socket_ = Descriptor();
}

std::string Wire::read(size_t size) const {
  std::string bytes(size, '\0');
  bytes.resize(checked(::recv(fd(), bytes.data(), size, MSG_WAITALL), "recv"));
  return bytes;
}

std::string Wire::read_datagram() const { return read(UINT16_MAX); }

std::optional<std::string> Wire::read_rest() const {
  std::string all;
  std::string piece(UINT16_MAX, '\0');
  for (;;) {
    const ssize_t size = ::recv(fd(), piece.data(), piece.size(), 0);
    if (size < 0 && errno == ECONNRESET) return std::nullopt;
    if (checked(size, "recv") == 0) return all;
    all.append(piece, 0, static_cast<size_t>(size));
  }
}

Door::Door(service::Address address)
    : address_(address), socket_(must(service::listen_on(address_))) {}

Wire Door::accept() const {
  const auto deadline = net::Clock::now() + std::chrono::seconds(socket_patience_seconds);
  if (!net::wait_for_socket(fd(), POLLIN, deadline)) throw std::runtime_error("nobody connected");
  return Wire(Descriptor(::accept4(fd(), nullptr, nullptr, SOCK_CLOEXEC)));
}

bool turns_away(const service::Address& address) {
  try {
    return !Wire::to(address).read_rest();
  } catch (const std::system_error& error) {
    return error.code().value() == ECONNREFUSED || error.code().value() == ECONNRESET;
  }
}

bool is_listening(const service::Address& address) {
  service::Address same = address;
  return code_of(service::listen_on(same)) == Code::in_use;
}

}  // namespace keelson::test
