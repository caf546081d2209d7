// api/net/blocking_socket.h (internal): a client's connection, perhaps with TLS, with calls that
// wait.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "api/net/socket.h"
#include "api/net/tls_session.h"

namespace keelson::net {

// One thread may read while one other writes, and any may interrupt. Past a deadline the error is
// `timeout`.
class BlockingSocket {
 public:
  // `tls` may be null.
  [[nodiscard]] static Result<std::unique_ptr<BlockingSocket>> connect(const Endpoint& endpoint,
                                                                       const TlsContextPtr& tls,
                                                                       Clock::time_point deadline,
                                                                       const std::stop_token& stop);
  explicit BlockingSocket(Descriptor socket) : socket_(std::move(socket)) {}

  // Appends at least one byte. The end of input is `not_found`.
  [[nodiscard]] Result<> read(std::string& out, Clock::time_point deadline);
  [[nodiscard]] Result<> write(std::string_view bytes, Clock::time_point deadline);
  // Makes every call fail, those that are waiting too.
  void interrupt();
  // Whether the server has said anything, if only goodbye.
  [[nodiscard]] bool has_input() const;

 private:
  [[nodiscard]] Result<> shake_hands(const TlsContextPtr& tls, Clock::time_point deadline);
  [[nodiscard]] Result<> read_once(std::string& out, Clock::time_point deadline);

  Descriptor socket_;
  std::mutex tls_mutex_;
  std::optional<TlsSession> tls_;
};

}  // namespace keelson::net
