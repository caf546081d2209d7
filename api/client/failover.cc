#include "api/client/failover.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

namespace keelson::client {
namespace {

using Instant = net::Clock::time_point;

// Shared by the calls to one instance. Stopping it breaks them all off.
using Lifeline = std::shared_ptr<std::stop_source>;

// One call, which ends when its caller says so or when its instance is given up.
class Tether {
 public:
  Tether(Lifeline lifeline, const std::stop_token& caller)
      : lifeline_(std::move(lifeline)),
        on_given_up_(lifeline_->get_token(), [this] { own_.request_stop(); }),
        on_caller_(caller, [this] { own_.request_stop(); }) {}

  [[nodiscard]] std::stop_token token() const { return own_.get_token(); }

  template <typename T>
  [[nodiscard]] Result<T> explain(Result<T> result) const {
    if (result || !lifeline_->stop_requested()) return result;
    return fail(Code::unavailable, "{}, since that server has stopped answering",
                result.error().message);
  }

 private:
  Lifeline lifeline_;
  std::stop_source own_;
  std::stop_callback<std::function<void()>> on_given_up_;
  std::stop_callback<std::function<void()>> on_caller_;
};

class TetheredStream final : public net::ReplyStream {
 public:
  TetheredStream(std::unique_ptr<Tether> tether, std::unique_ptr<net::ReplyStream> inner)
      : tether_(std::move(tether)), inner_(std::move(inner)) {}

  [[nodiscard]] const net::Response& head() const override { return inner_->head(); }
  Result<std::optional<std::string>> read(net::Duration timeout) override {
    return tether_->explain(inner_->read(timeout));
  }
  Result<std::optional<std::string>> read_line(net::Duration timeout) override {
    return tether_->explain(inner_->read_line(timeout));
  }
  Result<std::string> read_all(net::Duration timeout) override {
    return tether_->explain(inner_->read_all(timeout));
  }
  void cancel() override { inner_->cancel(); }

 private:
  std::unique_ptr<Tether> tether_;
  std::unique_ptr<net::ReplyStream> inner_;
};

int status_in(const net::Response& response) { return response.status; }
int status_in(const std::unique_ptr<net::ReplyStream>& stream) { return stream->head().status; }
int status_in(const net::HttpClient::Upgrade& upgrade) { return upgrade.response.status; }

class FailoverClient final : public net::HttpClient {
 public:
  FailoverClient(std::vector<std::unique_ptr<net::HttpClient>> clients, FailoverTimes times)
      : times_(times),
        clients_(std::move(clients)),
        states_(clients_.size()),
        sentry_([this](const std::stop_token& stop) { keep_watch(stop); }) {}

  Result<net::Response> send(const net::ClientRequest& request) override {
    return call<net::Response>(request, [](auto& client, const auto& sent, auto tether) {
      return tether->explain(client.send(sent));
    });
  }

  Result<std::unique_ptr<net::ReplyStream>> open(const net::ClientRequest& request) override {
    using Stream = std::unique_ptr<net::ReplyStream>;
    return call<Stream>(request, [](auto& client, const auto& sent, auto tether) -> Result<Stream> {
      KEELSON_LET(stream, tether->explain(client.open(sent)));
      return std::make_unique<TetheredStream>(std::move(tether), std::move(stream));
    });
  }

  // Its GET starts a command, so it is sent once. The socket answers to the caller alone.
  Result<Upgrade> open_websocket(const net::ClientRequest& request,
                                 std::string_view subprotocol) override {
    KEELSON_LET(chosen, choose(request.stop, deadline_of(request)));
    Result<Upgrade> upgrade = clients_[chosen]->open_websocket(request, subprotocol);
    note(chosen, upgrade);
    return upgrade;
  }

 private:
  struct State {
    std::optional<Instant> heard;  // When it last answered well.
    Lifeline lifeline = std::make_shared<std::stop_source>();
  };

  static Instant deadline_of(const net::ClientRequest& request) {
    constexpr net::Duration for_ever = std::chrono::years(100);
    return net::Clock::now() + std::min(request.timeout, for_ever);
  }

  template <typename T, typename Send>
  Result<T> call(net::ClientRequest request, Send send) {
    const Instant deadline = deadline_of(request);
    const std::stop_token caller = request.stop;
    const bool repeatable = request.method == "GET" || request.method == "HEAD";
    for (size_t tries = 1;; ++tries) {
      KEELSON_LET(chosen, choose(caller, deadline));
      auto tether = std::make_unique<Tether>(lifeline_of(chosen), caller);
      request.stop = tether->token();
      request.timeout = deadline - net::Clock::now();
      Result<T> reply = send(*clients_[chosen], request, std::move(tether));
      if (caller.stop_requested() || note(chosen, reply)) return reply;
      if (!reply && !repeatable) {
        reply.error().message += "; the change may or may not have been made";
      }
      if (!repeatable || tries == clients_.size() || net::Clock::now() >= deadline) return reply;
    }
  }

  // Returns whether the instance served the call.
  template <typename T>
  bool note(size_t index, const Result<T>& reply) {
    constexpr int service_unavailable = 503;
    const bool served = reply && status_in(*reply) != service_unavailable;
    note_health(index, served);
    return served;
  }

  void note_health(size_t index, bool well) {
    const std::lock_guard lock(mutex_);
    states_[index].heard = well ? std::optional(net::Clock::now()) : std::nullopt;
    if (!well && current_ == index) current_ = (index + 1) % clients_.size();
  }

  [[nodiscard]] bool was_heard_lately(size_t index) const {
    const std::lock_guard lock(mutex_);
    const std::optional<Instant>& heard = states_[index].heard;
    return heard && net::Clock::now() - *heard < times_.silence;
  }

  [[nodiscard]] Lifeline lifeline_of(size_t index) const {
    const std::lock_guard lock(mutex_);
    return states_[index].lifeline;
  }

  // Whether it is ready; an error if it does not even answer.
  Result<bool> ask(size_t index, const std::stop_token& stop, Instant deadline) {
    if (was_heard_lately(index)) return true;
    const net::Duration timeout = std::min(times_.patience, deadline - net::Clock::now());
    const auto reply =
        clients_[index]->send({.target = "/readyz", .timeout = timeout, .stop = stop});
    const bool ready = reply && reply->status == 200;
    if (!stop.stop_requested()) note_health(index, ready);
    if (!reply) return fail(reply.error());
    return ready;
  }

  // With none ready, one that answers at all can at least say what is wrong.
  Result<size_t> choose(const std::stop_token& stop, Instant deadline) {
    std::optional<size_t> answering;
    Error failures{Code::unavailable, "no server answers", {}};
    const size_t first = current_;
    for (size_t step = 0; step < clients_.size(); ++step) {
      const size_t index = (first + step) % clients_.size();
      const Result<bool> ready = ask(index, stop, deadline);
      if (!ready && stop.stop_requested()) return fail(ready.error());
      if (ready && *ready) return current_ = index;
      if (ready) {
        answering = answering.value_or(index);
      } else {
        failures.message.append(step == 0 ? ": " : "; ").append(ready.error().message);
        if (ready.error().code == Code::unauthenticated) failures.code = Code::unauthenticated;
      }
      if (net::Clock::now() >= deadline) break;
    }
    if (answering) return *answering;
    return fail(std::move(failures));
  }

  [[nodiscard]] bool is_waited_for(size_t index) const {
    const std::lock_guard lock(mutex_);
    return states_[index].lifeline.use_count() > 1;
  }

  void check(size_t index, const std::stop_token& stop) {
    const auto is_ready = [&](size_t which) {
      return ask(which, stop, Instant::max()).value_or(false);
    };
    if (!is_waited_for(index) || is_ready(index)) return;
    for (size_t other = 0; other < clients_.size(); ++other) {
      if (other == index || !is_ready(other)) continue;
      std::unique_lock lock(mutex_);
      const Lifeline cut =
          std::exchange(states_[index].lifeline, std::make_shared<std::stop_source>());
      lock.unlock();
      cut->request_stop();
      return;
    }
  }

  void keep_watch(const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any stopped;
    std::unique_lock lock(mutex);
    while (!stopped.wait_for(lock, stop, times_.silence, [&] { return stop.stop_requested(); })) {
      for (size_t index = 0; index < clients_.size(); ++index) check(index, stop);
    }
  }

  const FailoverTimes times_;
  const std::vector<std::unique_ptr<net::HttpClient>> clients_;
  mutable std::mutex mutex_;
  std::vector<State> states_;
  std::atomic<size_t> current_ = 0;
  std::jthread sentry_;
};

}  // namespace

Result<std::unique_ptr<net::HttpClient>> make_failover_client(
    const std::vector<net::Endpoint>& endpoints, const net::HttpClientOptions& options,
    FailoverTimes times) {
  if (endpoints.empty()) return fail(Code::invalid_argument, "no server's address was given");
  std::vector<std::unique_ptr<net::HttpClient>> clients;
  for (const net::Endpoint& endpoint : endpoints) {
    KEELSON_LET(client, net::HttpClient::create(endpoint, options));
    clients.push_back(std::move(client));
  }
  if (clients.size() == 1) return std::move(clients.front());
  return std::make_unique<FailoverClient>(std::move(clients), times);
}

}  // namespace keelson::client
