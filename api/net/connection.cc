#include "api/net/connection.h"

#include <sys/socket.h>

#include <utility>

namespace keelson::net {
namespace {

// One read and a few writes make a connection's turn; then the others have theirs.
constexpr std::size_t read_bytes = std::size_t{128} * 1024;
constexpr int writes_per_turn = 4;
constexpr Duration linger_time = std::chrono::seconds(2);
constexpr Duration brief_linger_time = std::chrono::milliseconds(20);

}  // namespace

Connection::Connection(std::shared_ptr<Reactor> reactor, Descriptor socket,
                       std::optional<TlsSession> tls)
    : reactor_(std::move(reactor)),
      socket_(reactor_->watch(std::move(socket))),
      tls_(std::move(tls)) {}

void Connection::start() {
  self_ = shared_from_this();
  flush_soon();
}

void Connection::close(const Error& reason) {
  if (std::exchange(phase_, Phase::closed) == Phase::closed) return;
  const auto self = std::exchange(self_, nullptr);
  deadline_.cancel();
  socket_.reset();
  on_closed(reason);
}

void Connection::flush_soon() {
  flush_wanted_ = true;
  if (phase_ == Phase::closed || std::exchange(flush_scheduled_, true)) return;
  reactor_->defer([self = shared_from_this()] { self->flush(); });
}

void Connection::finish() {
  if (phase_ != Phase::open) return;
  phase_ = Phase::finishing;
  flush_soon();
}

void Connection::set_deadline(Duration delay) {
  if (input_ended_ || phase_ >= Phase::lingering) return;
  deadline_ = reactor_->after(delay, [this] { close({Code::timeout, "the other end is silent"}); });
}

void Connection::clear_deadline() {
  if (!input_ended_ && phase_ < Phase::lingering) deadline_.cancel();
}

void Connection::await_input() {
  if (awaiting_input_ || input_ended_ || phase_ == Phase::closed) return;
  if (phase_ == Phase::open && !wants_input()) return;
  awaiting_input_ = true;
  socket_->when_readable([self = shared_from_this()] { self->read(); });
}

void Connection::read() {
  awaiting_input_ = false;
  if (phase_ == Phase::closed) return;
  std::string& buffer = reactor_->scratch().received;
  buffer.resize(read_bytes);
  const auto count = receive_some(socket_->fd(), buffer);
  flush_scheduled_ = true;  // Just below.
  const auto delivered = count.and_then([&](std::size_t bytes) -> Result<> {
    on_traffic(bytes, 0);
    return bytes > 0 && phase_ == Phase::open ? deliver({buffer.data(), bytes}) : Result<>();
  });
  if (!delivered) on_read_failed(delivered.error());
  flush();
}

// A peer that has closed only its sending side looks just like one that has left.
void Connection::on_read_failed(const Error& error) {
  const bool owed = phase_ < Phase::lingering && (awaiting_room_ || owes_answer());
  if (error.code != Code::not_found || !owed) return close(error);
  set_deadline(linger_time);
  input_ended_ = true;
}

Result<> Connection::deliver(std::string_view received) {
  if (!tls_) {
    on_input(received);
    return {};
  }
  std::string& plain = reactor_->scratch().decrypted;
  plain.clear();
  auto decrypted = tls_->decrypt(received, plain);
  if (!decrypted) {
    // The alert tells the peer what is wrong.
    tls_->take_output(unsent_);
    (void)send_some(socket_->fd(), unsent_);
    return decrypted;
  }
  if (!plain.empty()) on_input(plain);
  if (tls_->peer_closed()) return fail(Code::not_found, "the other end closed the connection");
  return {};
}

void Connection::flush() {
  if (phase_ < Phase::lingering) {
    flush_scheduled_ = true;
    if (phase_ == Phase::open) advance();
    flush_wanted_ = false;
    if (const auto written = write_until_blocked(); !written) return close(written.error());
  }
  flush_scheduled_ = false;
  if (std::exchange(flush_wanted_, false) && !awaiting_room_) flush_soon();
  await_input();
}

Result<> Connection::write_until_blocked() {
  if (awaiting_room_) return {};
  if (!unsent_.empty()) KEELSON_TRY(write(std::exchange(unsent_, {})));
  for (int writes = 0; !awaiting_room_; ++writes) {
    if (writes == writes_per_turn) {
      flush_wanted_ = true;
      break;
    }
    KEELSON_LET(output, next_output());
    if (output.empty()) {
      if (phase_ == Phase::finishing || (input_ended_ && !owes_answer())) linger();
      break;
    }
    KEELSON_TRY(write(output));
  }
  return {};
}

Result<std::string_view> Connection::next_output() {
  Reactor::Scratch& scratch = reactor_->scratch();
  scratch.produced.clear();
  if (!tls_ || tls_->established()) produce(scratch.produced);
  if (!tls_) return scratch.produced;
  KEELSON_TRY(tls_->encrypt(scratch.produced));
  scratch.encrypted.clear();
  tls_->take_output(scratch.encrypted);
  return scratch.encrypted;
}

Result<> Connection::write(std::string_view bytes) {
  KEELSON_LET(count, send_some(socket_->fd(), bytes));
  on_traffic(0, count);
  if (count == bytes.size()) return {};
  unsent_ = bytes.substr(count);
  awaiting_room_ = true;
  socket_->when_writable([self = shared_from_this()] {
    self->awaiting_room_ = false;
    self->flush();
  });
  return {};
}

// Closing with input unread would reset the connection, and the peer could lose our last words.
void Connection::linger() {
  if (tls_ && tls_->established()) {
    tls_->close();
    tls_->take_output(unsent_);
    (void)send_some(socket_->fd(), unsent_);
  }
  ::shutdown(socket_->fd(), SHUT_WR);
  set_deadline(may_linger() ? linger_time : brief_linger_time);
  phase_ = Phase::lingering;
  input_ended_ = false;  // If it had, the next read says so again, and closes.
}

}  // namespace keelson::net
