#include "bench/support/load.h"

#include <absl/strings/escaping.h>

#include <algorithm>
#include <future>
#include <stdexcept>
#include <utility>

#include "api/net/connection.h"
#include "api/net/http2_session.h"
#include "tests/support/check.h"

namespace keelson::bench {
namespace {

using net::Http2Callback;

constexpr auto longest_silence = std::chrono::minutes(2);

struct Slot {
  Turn turn;
  LoadRequest request;
  std::size_t sent_bytes = 0;
  LoadReply reply;
  net::Clock::time_point began;
};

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
        authority_(run.endpoint.authority()),
        session_(net::Http2Session::Role::client, this, set_callbacks,
                 {{NGHTTP2_SETTINGS_ENABLE_PUSH, 0}}) {}

  void add_slot(std::size_t number) { slots_.emplace_back().turn.slot = number; }

 private:
  static void set_callbacks(nghttp2_session_callbacks* callbacks) {
    nghttp2_session_callbacks_set_on_header_callback(
        callbacks, Http2Callback<&LoadConnection::on_header>::call);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
        callbacks, Http2Callback<&LoadConnection::on_data>::call);
    nghttp2_session_callbacks_set_on_stream_close_callback(
        callbacks, Http2Callback<&LoadConnection::on_stream_closed>::call);
  }

  void on_input(std::string_view bytes) override {
    now_ = net::Clock::now();
    if (const auto taken = session_.receive(bytes); !taken) return run_.end(taken.error().message);
    if (!std::exchange(greeted_, true) && ++run_.greeted == run_.connections.size()) start_all();
  }

  [[nodiscard]] bool wants_input() const override { return true; }

  void produce(std::string& out) override {
    if (const auto made = session_.produce(out); !made) run_.end(made.error().message);
  }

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
    slot.sent_bytes = 0;
    slot.reply.status = 0;
    slot.reply.grpc_status.clear();
    slot.reply.body.clear();
    slot.began = now_;
    net::Http2Fields fields;
    fields.add(":method", slot.request.method);
    fields.add(":scheme", run_.endpoint.tls ? "https" : "http");
    fields.add(":path", slot.request.target);
    fields.add(":authority", authority_);
    fields.add(slot.request.headers);
    const nghttp2_data_provider body{{.ptr = &slot},
                                     Http2Callback<&LoadConnection::read_body>::call};
    nghttp2_submit_request(session_.get(), nullptr, fields.data(), fields.size(),
                           slot.request.body.empty() ? nullptr : &body, &slot);
  }

  Slot& slot_of(std::int32_t stream) {
    return *static_cast<Slot*>(nghttp2_session_get_stream_user_data(session_.get(), stream));
  }

  ssize_t read_body(std::int32_t /*stream*/, std::uint8_t* buffer, std::size_t room,
                    std::uint32_t* flags, nghttp2_data_source* source) {
    Slot& slot = *static_cast<Slot*>(source->ptr);
    const std::size_t count =
        slot.request.body.copy(reinterpret_cast<char*>(buffer), room, slot.sent_bytes);
    slot.sent_bytes += count;
    if (slot.sent_bytes == slot.request.body.size()) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<ssize_t>(count);
  }

  int on_header(const nghttp2_frame* frame, const std::uint8_t* name_bytes, std::size_t name_length,
                const std::uint8_t* value_bytes, std::size_t value_length, std::uint8_t /*flags*/) {
    const std::string_view name = net::as_text(name_bytes, name_length);
    const std::string_view value = net::as_text(value_bytes, value_length);
    if (name == ":status") {
      slot_of(frame->hd.stream_id).reply.status = std::stoi(std::string(value));
    } else if (name == "grpc-status" || name == "grpc-message") {
      slot_of(frame->hd.stream_id).reply.grpc_status += value;
    }
    return 0;
  }

  int on_data(std::uint8_t /*flags*/, std::int32_t stream, const std::uint8_t* bytes,
              std::size_t length) {
    nghttp2_session_consume(session_.get(), stream, length);
    slot_of(stream).reply.body += net::as_text(bytes, length);
    return 0;
  }

  int on_stream_closed(std::int32_t stream, std::uint32_t error_code) {
    Slot& slot = slot_of(stream);
    if (error_code != NGHTTP2_NO_ERROR || !accepts(slot)) {
      run_.end(fmt::format("request {} to {} got a wrong reply: {}, status {} {}: {}",
                           slot.turn.index, slot.request.target, nghttp2_http2_strerror(error_code),
                           slot.reply.status, slot.reply.grpc_status,
                           absl::CHexEscape(slot.reply.body.substr(0, 400))));
      return 0;
    }
    run_.latencies.push_back(now_ - slot.began);
    start_request(slot);
    if (std::cmp_equal(run_.latencies.size(), run_.started)) {
      run_.ended = now_;
      run_.end({});
    }
    return 0;
  }

  bool accepts(const Slot& slot) {
    try {
      return run_.load.check(slot.turn, slot.reply);
    } catch (const std::exception&) {
      return false;  // It could not even be parsed.
    }
  }

  LoadRun& run_;
  std::string authority_;
  net::Http2Session session_;
  std::vector<Slot> slots_;
  net::Clock::time_point now_;  // When the bytes in hand arrived.
  bool greeted_ = false;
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
