// bench/support/load.h: keeps requests in flight over HTTP/2, from one thread, and times them.
//
// Like the rest of this folder it throws when anything fails, so no figure rests on a wrong reply.
#pragma once
#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "api/net/loop.h"
#include "api/net/message.h"
#include "api/net/tls.h"

namespace keelson::bench {

// Reused from one request to the next in its slot, so set only what changes.
struct LoadRequest {
  std::string method = "GET";
  std::string target;
  net::Headers headers;
  std::string body;
};

struct LoadReply {
  int status = 0;
  std::string grpc_status;  // With its message after it, if any.
  std::string body;
};

struct Turn {
  std::size_t slot = 0;    // Below `in_flight`. A slot has one request at a time.
  std::int64_t index = 0;  // Counts requests from 0.
};

struct Load {
  std::string url;
  net::TlsClientOptions tls;
  std::size_t in_flight = 1;
  std::size_t connections = 4;  // No more than `in_flight` are opened.
  // No request starts once either is reached.
  net::Duration duration = net::Duration::max();
  std::int64_t requests = std::numeric_limits<std::int64_t>::max();
  // If set, requests fall due at this rate a second, and their latency runs from when they did.
  double rate = 0;
  const std::atomic<bool>* until = nullptr;  // If set, no request starts once it is true.

  std::function<void(Turn, LoadRequest&)> make;
  std::function<bool(Turn, const LoadReply&)> check;
};

struct Measured {
  double value = 0;  // For a load, requests a second.
  net::Duration p50{};
  net::Duration p99{};
  std::int64_t requests = 0;
  net::Duration cpu{};  // The server's, for each request.
};

[[nodiscard]] double milliseconds_in(net::Duration time);
[[nodiscard]] net::Duration duration_of(double seconds);
// The milliseconds that `work` takes, as one request.
Measured milliseconds_of(const std::function<void()>& work);
// For requests with these latencies, all served within `elapsed`.
[[nodiscard]] Measured summarise(std::vector<net::Duration> latencies, net::Duration elapsed);

// The clock starts once every connection is made.
Measured run_load(const Load& load);

}  // namespace keelson::bench
