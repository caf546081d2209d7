#include "bench/support/load.h"

#include <absl/strings/escaping.h>

#include <algorithm>
#include <future>
#include <stdexcept>
#include <utility>

#include "api/net/connection.h"
#include "bench/support/http2_driver.h"
#include "tests/support/check.h"

namespace keelson::bench {
namespace {

constexpr auto longest_silence = std::chrono::minutes(2);

class LoadConnection;

// What the connections of one load share, on the loop.
struct LoadRun {
  const Load& load;
  net::Endpoint endpoint;
  std::vector<LoadConnection*> connections;
  std::size_t greeted = 0;
  net::Clock::time_point began;
  net::Clock::time_point deadline;
  net::Clock::time_point ended;
  std::int64_t started = 0;
  std::vector<net::Duration> latencies;
  std::promise<std::string> outcome;  // Empty, or what went wrong.
  bool over = false;

  void end(const std::string& failure) {
    if (!std::exchange(over, true)) outcome.set_value(failure);
  }
};

class LoadConnection final : public net::Connection {
 public:
  LoadConnection(LoadRun& run, net::Loop& loop, Descriptor socket,
                 std::optional<net::TlsSession> tls)
      : Connection(loop.reactor(), std::move(socket), std::move(tls)),
        run_(run),
        driver_(run.endpoint, [this](Slot& slot) { on_reply(slot); }) {}

  void add_slot(std::size_t number) { slots_.emplace_back().turn.slot = number; }

 private:
  void on_input(std::string_view bytes) override {
    now_ = net::Clock::now();
    try {
      const bool was_greeted = driver_.greeted();
      driver_.receive(bytes);
      if (driver_.greeted() != was_greeted && ++run_.greeted == run_.connections.size())
        start_all();
    } catch (const std::exception& error) {
      run_.end(error.what());
    }
  }

  [[nodiscard]] bool wants_input() const override { return true; }
  void produce(std::string& out) override { driver_.produce(out); }
  void on_closed(const Error& reason) override { run_.end(reason.message); }

  void start_all() {
    run_.began = now_;
    run_.deadline = net::deadline_after(run_.load.duration);
    for (LoadConnection* connection : run_.connections) {
      connection->now_ = now_;
      for (Slot& slot : connection->slots_) connection->start_request(slot);
      connection->flush_soon();
    }
  }

  void start_request(Slot& slot) {
    if (run_.over || run_.started == run_.load.requests || now_ >= run_.deadline) return;
    slot.turn.index = run_.started++;
    run_.load.make(slot.turn, slot.request);
    slot.reply.status = 0;
    slot.reply.grpc_status.clear();
    slot.reply.body.clear();
    slot.began = now_;
    driver_.send(slot);
  }

  void on_reply(Slot& slot) {
    if (!run_.load.check(slot.turn, slot.reply)) {
      return run_.end(fmt::format("request {} to {} got a wrong reply: status {} {}: {}",
                                  slot.turn.index, slot.request.target, slot.reply.status,
                                  slot.reply.grpc_status,
                                  absl::CHexEscape(slot.reply.body.substr(0, 400))));
    }
    run_.latencies.push_back(now_ - slot.began);
    start_request(slot);
    if (std::cmp_equal(run_.latencies.size(), run_.started)) {
      run_.ended = now_;
      run_.end({});
    }
  }

  LoadRun& run_;
  Http2Driver driver_;
  std::vector<Slot> slots_;
  net::Clock::time_point now_;  // When the bytes in hand arrived.
};

net::Duration percentile(std::vector<net::Duration>& latencies, std::size_t percent) {
  const auto place =
      latencies.begin() + static_cast<std::ptrdiff_t>(latencies.size() * percent / 100);
  std::ranges::nth_element(latencies, place);
  return *place;
}

std::string await_outcome(LoadRun& run, net::Loop& loop) {
  auto outcome = run.outcome.get_future();
  std::size_t seen = 0;
  while (outcome.wait_for(longest_silence) == std::future_status::timeout) {
    loop.run_and_wait([&] {
      if (run.latencies.size() == seen) run.end("the server has stopped answering");
      seen = run.latencies.size();
    });
  }
  return outcome.get();
}

}  // namespace

Measured run_load(const Load& load) {
  LoadRun run{.load = load, .endpoint = test::must(net::Endpoint::parse(load.url))};
  const auto tls = test::must(net::make_client_tls(run.endpoint, load.tls, "h2"));
  net::Loop loop;
  std::vector<std::shared_ptr<LoadConnection>> connections;
  while (connections.size() < std::min(load.connections, load.in_flight)) {
    auto socket =
        test::must(net::connect_socket(run.endpoint, net::deadline_after(longest_silence), {}));
    auto session = tls ? std::optional(test::must(net::TlsSession::create(tls))) : std::nullopt;
    loop.run_and_wait([&] {
      connections.push_back(
          std::make_shared<LoadConnection>(run, loop, std::move(socket), std::move(session)));
    });
    run.connections.push_back(connections.back().get());
  }
  for (std::size_t slot = 0; slot < load.in_flight; ++slot) {
    connections[slot % connections.size()]->add_slot(slot);
  }
  loop.run_and_wait([&] {
    for (const auto& connection : connections) connection->start();
  });
  const std::string failure = await_outcome(run, loop);
  loop.run_and_wait([&] {
    for (const auto& connection : connections) connection->close({});
  });
  if (!failure.empty()) throw std::runtime_error(load.url + ": " + failure);
  const std::chrono::duration<double> elapsed = run.ended - run.began;
  return {.value = static_cast<double>(run.started) / elapsed.count(),
          .p50 = percentile(run.latencies, 50),
          .p99 = percentile(run.latencies, 99),
          .requests = run.started};
}

}  // namespace keelson::bench
