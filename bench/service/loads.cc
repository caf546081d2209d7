#include "bench/service/loads.h"

#include <poll.h>
#include <sys/socket.h>

#include <future>
#include <sstream>
#include <stdexcept>

#include "api/net/socket.h"
#include "tests/support/child.h"

namespace keelson::bench {
namespace {

constexpr size_t mebibyte = size_t{1} << 20;
constexpr size_t chunk_bytes = size_t{256} * 1024;
constexpr std::chrono::seconds socket_patience(30);

constexpr const char* wrk_script = R"(
done = function(summary, latency)
  local e = summary.errors
  io.stderr:write(string.format("%d %d %d %d %d\n", summary.requests, summary.duration,
    latency:percentile(50), latency:percentile(99), e.connect + e.read + e.write + e.status + e.timeout))
end
)";

template <typename T>
T or_throw(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

void await(const Descriptor& socket, short events) {
  if (!net::wait_for_socket(socket.get(), events, net::Clock::now() + socket_patience)) {
    throw std::runtime_error("a stream through the proxy has stalled");
  }
}

size_t pour(const Descriptor& socket, net::Clock::time_point until) {
  const std::string chunk(chunk_bytes, 'x');
  size_t total = 0;
  while (net::Clock::now() < until) {
    const size_t sent = or_throw(net::send_some(socket.get(), chunk));
    if (sent < chunk.size()) await(socket, POLLOUT);
    total += sent;
  }
  ::shutdown(socket.get(), SHUT_WR);
  return total;
}

size_t drink(const Descriptor& socket) {
  std::string chunk(chunk_bytes, '\0');
  for (size_t total = 0;;) {
    const Result<size_t> size = net::receive_some(socket.get(), chunk);
    if (!size && size.error().code == Code::not_found) return total;
    if (or_throw(size) == 0) await(socket, POLLIN);
    total += *size;
  }
}

}  // namespace

Measured run_wrk(const HttpLoad& load) {
  const test::ScratchDir scratch;
  const test::Finished wrk =
      test::run({.words = {"wrk", "-t1", fmt::format("-c{}", load.connections),
                           fmt::format("-d{}s", load.seconds), "-s",
                           test::write_file(scratch / "report.lua", wrk_script), "-H",
                           load.reconnects ? "Connection: close" : "Connection: keep-alive",
                           fmt::format("http://127.0.0.1:{}/", load.port)}});
  int64_t requests = 0;
  double microseconds = 0;
  int64_t p50 = 0;
  int64_t p99 = 0;
  int64_t errors = 0;
  std::istringstream figures(wrk.err);
  if (!(figures >> requests >> microseconds >> p50 >> p99 >> errors) || errors > 0 ||
      requests == 0) {
    throw std::runtime_error("requests failed:\n" + wrk.out + wrk.err);
  }
  return {.value = static_cast<double>(requests) / microseconds * 1e6,
          .p50 = std::chrono::microseconds(p50),
          .p99 = std::chrono::microseconds(p99),
          .requests = requests};
}

Fountain::Fountain() {
  net::Endpoint endpoint{.host = "127.0.0.1"};
  listener_ = or_throw(net::bind_socket(endpoint));
  or_throw(net::start_listening(listener_.get(), endpoint));
  port_ = endpoint.port;
}

Measured Fountain::drink_through(int proxy_port, int streams, int seconds) const {
  const net::Endpoint proxy{.host = "127.0.0.1", .port = static_cast<uint16_t>(proxy_port)};
  const net::Clock::time_point start = net::Clock::now();
  std::vector<std::future<size_t>> poured(streams);
  std::vector<std::future<size_t>> drunk(streams);
  for (int i = 0; i < streams; ++i) {
    drunk[i] = std::async(std::launch::async, drink,
                          or_throw(net::connect_socket(proxy, start + socket_patience, {})));
    await(listener_, POLLIN);
    poured[i] =
        std::async(std::launch::async, pour, or_throw(net::accept_socket(listener_.get())).socket,
                   start + std::chrono::seconds(seconds));
  }
  size_t sent = 0;
  size_t received = 0;
  for (int i = 0; i < streams; ++i) {
    sent += poured[i].get();
    received += drunk[i].get();
  }
  if (sent != received)
    throw std::runtime_error(fmt::format("{} of {} bytes came", received, sent));
  const std::chrono::duration<double> elapsed = net::Clock::now() - start;
  return {.value = static_cast<double>(received) / mebibyte / elapsed.count(),
          .requests = static_cast<int64_t>(received / mebibyte)};
}

}  // namespace keelson::bench
