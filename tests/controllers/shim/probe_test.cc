#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <thread>
#include <tuple>

#include "tests/controllers/shim/fixture.h"

namespace keelson::shim {
namespace {

// Answers GET /health on loopback with `status`, and never answers if that is zero.
class HealthServer {
 public:
  explicit HealthServer(int port) {
    const sockaddr_in address{
        AF_INET, htons(static_cast<uint16_t>(port)), {htonl(INADDR_LOOPBACK)}};
    const int on = 1;
    ::setsockopt(socket_.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    EXPECT_EQ(::bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
              0);
    EXPECT_EQ(::listen(socket_.get(), SOMAXCONN), 0);
    thread_ = std::jthread([this] {
      while (const Fd peer{::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) answer(peer);
    });
  }
  ~HealthServer() { ::shutdown(socket_.get(), SHUT_RDWR); }

  std::atomic<int> status = 200;

 private:
  void answer(const Fd& peer) {
    std::array<char, 1024> request{};
    if (::read(peer.get(), request.data(), request.size() - 1) <= 0) return;
    if (status == 0) {
      std::ignore = read_to_end(peer.get());
      return;
    }
    const bool known = std::string_view(request.data()).starts_with("GET /health HTTP/1.1\r\n");
    const std::string reply = fmt::format("HTTP/1.1 {} X\r\n\r\n", known ? status.load() : 404);
    ::send(peer.get(), reply.data(), reply.size(), MSG_NOSIGNAL);
  }

  Fd socket_{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  std::jthread thread_;
};

Probe command_probe(std::string script) {
  return {.kind = ProbeKind::exec,
          .command = {"sh", "-c", std::move(script)},
          .period_ms = 30,
          .timeout_ms = 30'000};
}

Probe port_probe(ProbeKind kind, int port) {
  return {.kind = kind,
          .host = "127.0.0.1",
          .port = port,
          .path = "/health",
          .period_ms = 30,
          .timeout_ms = 500};
}

auto unready_because(std::string text) {
  return [text = std::move(text)](const State& now) {
    return !now.ready && now.message.find(text) != std::string::npos;
  };
}

TEST_F(Shim, readiness_follows_a_command) {
  Launch launch = launch_of("exec sleep 600");
  launch.readiness = command_probe("test -e ready");
  EXPECT_FALSE(start(launch).ready);
  await(unready_because("exited with 1"));
  test::write_file(scratch / "ready", "");
  await(&State::ready);
  std::filesystem::remove(scratch / "ready");
  EXPECT_EQ(await(unready_because("exited with 1")).phase, Phase::running);
}

TEST_F(Shim, readiness_follows_a_tcp_port) {
  const int port = test::free_port();
  Launch launch = launch_of("exec sleep 600");
  launch.readiness = port_probe(ProbeKind::tcp, port);
  start(launch);
  await(unready_because("Connection refused"));
  const HealthServer server(port);
  await(&State::ready);
}

TEST_F(Shim, readiness_follows_an_http_status) {
  const int port = test::free_port();
  HealthServer server(port);
  Launch launch = launch_of("exec sleep 600");
  launch.readiness = port_probe(ProbeKind::http, port);
  start(launch);
  await(&State::ready);
  server.status = 503;
  await(unready_because("GET /health returned 503"));
  server.status = 0;
  await(unready_because("no HTTP reply"));
}

TEST_F(Shim, liveness_stops_the_run_after_its_threshold_of_failures_in_a_row) {
  Launch launch = launch_of("exec sleep 600");
  launch.liveness = command_probe("echo >> attempts; test $(wc -l < attempts) = 3");
  launch.liveness.failure_threshold = 3;
  start(launch);
  EXPECT_EQ(finished().cause, Cause::unhealthy);
  EXPECT_EQ(lines_in(scratch / "attempts").size(), 6);
}

// kubernetes/kubernetes#110070
TEST_F(Shim, a_probe_that_times_out_is_killed_with_its_children_before_the_next) {
  Launch launch = launch_of("exec sleep 600");
  launch.readiness = command_probe(
      "for old in $(cat pids); do test -e /proc/$old && echo $old >> piled; done;"
      "setsid sleep 3600 & echo $! >> pids; wait");
  launch.readiness.timeout_ms = 300;
  start(launch);
  EXPECT_LE(count_alive(await_pids(scratch / "pids", 4)), 1);
  await(unready_because("timed out"));
  EXPECT_THAT(lines_in(scratch / "piled"), testing::IsEmpty());
}

}  // namespace
}  // namespace keelson::shim
