// tests/api/net/harness.h: a server on loopback, and a client that can misbehave.
#pragma once
#include <gmock/gmock.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "api/net/blocking_socket.h"
#include "api/net/http_client.h"
#include "api/net/server.h"
#include "tests/support/check.h"

namespace keelson::net {

using test::code_of;
using test::eventually;
using test::must;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

inline constexpr Duration patience = std::chrono::seconds(60);
inline constexpr std::size_t mebibyte = std::size_t{1} << 20U;

[[nodiscard]] inline Endpoint any_port(bool tls = false) {
  return {.host = "127.0.0.1", .tls = tls};
}

// Declare it after whatever its handler uses.
struct TestServer {
  explicit TestServer(Handler handler, const ServerLimits& limits = {},
                      const std::optional<TlsServerOptions>& tls = {});

  [[nodiscard]] std::unique_ptr<HttpClient> client(const HttpClientOptions& options = {}) const;
  // Returns once the server has moved no bytes for a while, and how much it has sent by then.
  [[nodiscard]] std::uint64_t sent_bytes_once_stalled() const;

  Loop loop;
  Server server;
  Endpoint endpoint;
};

// Answers with the request's body, of up to 16 MiB.
void echo_body(const ExchangePtr& exchange);

// Keeps the exchanges that it is handed, unanswered.
class Parked {
 public:
  void add(const ExchangePtr& exchange);
  [[nodiscard]] Handler handler();
  [[nodiscard]] std::size_t size() const;
  // Waits for it to arrive.
  [[nodiscard]] ExchangePtr at(std::size_t index) const;

 private:
  mutable std::mutex mutex_;
  std::vector<ExchangePtr> exchanges_;
};

// Never runs dry.
struct EndlessSource final : BodySource {
  Pull pull(std::string& out) override;
  std::atomic<std::size_t> produced_bytes = 0;
};

class RawClient {
 public:
  explicit RawClient(const Endpoint& endpoint);
  explicit RawClient(Descriptor socket)
      : socket_(std::make_unique<BlockingSocket>(std::move(socket))) {}

  void send(std::string_view bytes);
  [[nodiscard]] std::string read(std::size_t bytes);
  // Up to and including `end`.
  [[nodiscard]] std::string read_through(std::string_view end);
  [[nodiscard]] std::string read_until_closed();

 private:
  std::unique_ptr<BlockingSocket> socket_;
  std::string input_;
};

// Bytes that differ from place to place, so that a piece out of order shows.
[[nodiscard]] std::string patterned(std::size_t bytes);

}  // namespace keelson::net
