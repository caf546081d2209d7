#include "api/net/blocking_socket.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>

namespace keelson::net {
namespace {

tl::unexpected<Error> no_answer() { return fail(Code::timeout, "no answer in time"); }

}  // namespace

Result<std::unique_ptr<BlockingSocket>> BlockingSocket::connect(const Endpoint& endpoint,
                                                                const TlsContextPtr& tls,
                                                                Clock::time_point deadline,
                                                                const std::stop_token& stop) {
  KEELSON_LET(fd, connect_socket(endpoint, deadline, stop));
  auto socket = std::make_unique<BlockingSocket>(std::move(fd));
  if (!tls) return socket;
  const std::stop_callback interrupt(stop, [raw = socket.get()] { raw->interrupt(); });
  if (const auto shaken = socket->shake_hands(tls, deadline); !shaken) {
    const Code code = shaken.error().code;
    return fail(code == Code::unauthenticated ? code : Code::unavailable,
                "cannot connect to {}: {}", endpoint.url(), shaken.error().message);
  }
  return socket;
}

Result<> BlockingSocket::shake_hands(const TlsContextPtr& tls, Clock::time_point deadline) {
  KEELSON_LET(session, TlsSession::create(tls));
  tls_ = std::move(session);
  std::string unasked;  // An HTTP/1.1 server does not speak first.
  while (true) {
    KEELSON_TRY(write({}, deadline));
    if (tls_->established()) return {};
    KEELSON_TRY(read_once(unasked, deadline));
  }
}

Result<> BlockingSocket::read(std::string& out, Clock::time_point deadline) {
  for (const std::size_t before = out.size(); out.size() == before;) {
    KEELSON_TRY(read_once(out, deadline));
  }
  return {};
}

Result<> BlockingSocket::read_once(std::string& out, Clock::time_point deadline) {
  if (!wait_for_socket(socket_.get(), POLLIN, deadline)) return no_answer();
  std::array<char, std::size_t{64} * 1024> buffer;
  KEELSON_LET(count, receive_some(socket_.get(), buffer));
  if (!tls_) {
    out.append(buffer.data(), count);
    return {};
  }
  const std::lock_guard lock(tls_mutex_);
  return tls_->decrypt({buffer.data(), count}, out);
}

Result<> BlockingSocket::write(std::string_view bytes, Clock::time_point deadline) {
  std::string encrypted;
  if (tls_) {
    const std::lock_guard lock(tls_mutex_);
    KEELSON_TRY(tls_->encrypt(bytes));
    tls_->take_output(encrypted);
    bytes = encrypted;
  }
  while (!bytes.empty()) {
    KEELSON_LET(count, send_some(socket_.get(), bytes));
    bytes.remove_prefix(count);
    if (!bytes.empty() && !wait_for_socket(socket_.get(), POLLOUT, deadline)) return no_answer();
  }
  return {};
}

void BlockingSocket::interrupt() { ::shutdown(socket_.get(), SHUT_RDWR); }

bool BlockingSocket::has_input() const {
  return wait_for_socket(socket_.get(), POLLIN, Clock::now());
}

}  // namespace keelson::net
