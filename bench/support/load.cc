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
constexpr std::chrono::milliseconds pace_interval{1};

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
  // For a load with a rate.
  std::vector<std::pair<LoadConnection*, Slot*>> idle;
  net::Timer pacer;

  [[nodiscard]] bool may_start(net::Clock::time_point now) const {
    const bool called_off = load.until != nullptr && *load.until && started > 0;
    return !over && !called_off && started < load.requests && now < deadline;
  }
  [[nodiscard]] net::Clock::time_point next_due() const {
    const net::Duration offset = duration_of(static_cast<double>(started) / load.rate);
    return began + std::chrono::floor<std::chrono::milliseconds>(offset);
  }
  void end_if_answered(net::Clock::time_point now) {
    if (may_start(now) || std::cmp_less(latencies.size(), started)) return;
    ended = now;
    end({});
  }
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
        loop_(loop),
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
      for (Slot& slot : connection->slots_) connection->offer(slot, now_);
      connection->flush_soon();
    }
    if (run_.load.rate > 0) pace();
  }

  void pace() {
    const auto now = net::Clock::now();
    while (!run_.idle.empty() && run_.may_start(now) && run_.next_due() <= now) {
      const auto [connection, slot] = run_.idle.back();
      run_.idle.pop_back();
      connection->start_request(*slot, run_.next_due());
      connection->flush_soon();
    }
    run_.end_if_answered(now);
    const net::Duration wait = pace_interval - (now - run_.began) % pace_interval;
    if (!run_.over) run_.pacer = loop_.after(wait, [this] { pace(); });
  }

  void offer(Slot& slot, net::Clock::time_point now) {
    if (run_.load.rate > 0) {
      run_.idle.emplace_back(this, &slot);
    } else if (run_.may_start(now)) {
      start_request(slot, now);
    }
  }

  void start_request(Slot& slot, net::Clock::time_point began) {
    slot.turn.index = run_.started++;
    run_.load.make(slot.turn, slot.request);
    slot.reply.status = 0;
    slot.reply.grpc_status.clear();
    slot.reply.body.clear();
    slot.began = began;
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
    offer(slot, now_);
    run_.end_if_answered(now_);
  }

  LoadRun& run_;
  net::Loop& loop_;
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
    run.pacer.cancel();
    for (const auto& connection : connections) connection->close({});
  });
  if (!failure.empty()) throw std::runtime_error(load.url + ": " + failure);
  return summarise(std::move(run.latencies), run.ended - run.began);
}

double milliseconds_in(net::Duration time) {
  return std::chrono::duration<double, std::milli>(time).count();
}

net::Duration duration_of(double seconds) {
  return std::chrono::round<net::Duration>(std::chrono::duration<double>(seconds));
}

Measured milliseconds_of(const std::function<void()>& work) {
  const auto began = net::Clock::now();
  work();
  return {.value = milliseconds_in(net::Clock::now() - began), .requests = 1};
}

Measured summarise(std::vector<net::Duration> latencies, net::Duration elapsed) {
  return {.value = static_cast<double>(latencies.size()) * 1000 / milliseconds_in(elapsed),
          .p50 = percentile(latencies, 50),
          .p99 = percentile(latencies, 99),
          .requests = std::ssize(latencies)};
}

}  // namespace keelson::bench
