// api/net/connection.h (internal): moves bytes between a socket, perhaps with TLS, and a protocol.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "api/net/reactor.h"
#include "api/net/tls_session.h"

namespace keelson::net {

// About how much a protocol produces for one write.
inline constexpr std::size_t write_bytes = std::size_t{256} * 1024;

// What a protocol may ask of its connection. None of these calls back into the protocol.
class Transport {
 public:
  // Has `advance` and `produce` called once the loop's present work is done.
  virtual void flush_soon() = 0;
  // Closes the connection once everything has been produced and sent.
  virtual void finish() = 0;
  // Drops the connection after `delay`, in place of any earlier deadline.
  virtual void set_deadline(Duration delay) = 0;
  virtual void clear_deadline() = 0;

 protected:
  ~Transport() = default;
};

// For the loop only. It stays alive by itself until it has closed.
class Connection : public Transport, public std::enable_shared_from_this<Connection> {
 public:
  Connection(std::shared_ptr<Reactor> reactor, Descriptor socket, std::optional<TlsSession> tls);
  virtual ~Connection() = default;

  void start();
  // At once, with whatever is unsent lost. Not from inside the protocol's own calls.
  void close(const Error& reason);

  void flush_soon() final;
  void finish() final;
  void set_deadline(Duration delay) final;
  void clear_deadline() final;

 protected:
  virtual void on_input(std::string_view bytes) = 0;
  // While false, the peer is made to wait.
  [[nodiscard]] virtual bool wants_input() const = 0;
  // Whether a peer that has stopped sending may still be waiting for something.
  [[nodiscard]] virtual bool owes_answer() const { return false; }
  // Takes up input that had to wait.
  virtual void advance() {}
  // Appends up to about `write_bytes`. Not called while the socket is full.
  virtual void produce(std::string& out) = 0;
  // False to wait only a moment, once finished, for the peer to close its side.
  [[nodiscard]] virtual bool may_linger() const { return true; }
  virtual void on_closed(const Error& reason) = 0;
  virtual void on_traffic(std::size_t /*received_bytes*/, std::size_t /*sent_bytes*/) {}

  [[nodiscard]] const std::shared_ptr<Reactor>& reactor() const { return reactor_; }
  [[nodiscard]] const std::optional<TlsSession>& tls() const { return tls_; }

 private:
  enum class Phase : std::uint8_t { open, finishing, lingering, closed };

  void await_input();
  void read();
  [[nodiscard]] Result<> deliver(std::string_view received);
  void on_read_failed(const Error& error);
  void flush();
  [[nodiscard]] Result<> write_until_blocked();
  [[nodiscard]] Result<std::string_view> next_output();
  [[nodiscard]] Result<> write(std::string_view bytes);
  void linger();

  std::shared_ptr<Reactor> reactor_;
  std::unique_ptr<Readiness> socket_;
  std::optional<TlsSession> tls_;
  std::string unsent_;  // What the socket had no room for.
  Timer deadline_;
  std::shared_ptr<Connection> self_;
  Phase phase_ = Phase::open;
  bool awaiting_input_ = false;
  bool input_ended_ = false;
  bool awaiting_room_ = false;
  bool flush_scheduled_ = false;
  bool flush_wanted_ = false;
};

}  // namespace keelson::net
