#include "controllers/reach/network.h"

#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "api/net/worker_pool.h"

namespace keelson::reach {
namespace {

constexpr size_t max_nodes_asked_at_once = 32;
constexpr std::chrono::seconds peer_connect_time{2};
constexpr std::chrono::milliseconds longest_command = std::chrono::days(365);

// Closes a socket if it is not destroyed first, or when `stop` is requested.
class HangUpTimer {
 public:
  HangUpTimer(net::WebSocket& socket, net::Duration delay, const std::stop_token& stop)
      : on_stop_(stop, [&socket] { socket.close(); }),
        timer_([&socket, delay](const std::stop_token& done) {
          std::mutex mutex;
          std::unique_lock lock(mutex);
          std::condition_variable_any().wait_for(lock, done, delay, [] { return false; });
          if (!done.stop_requested()) socket.close();
        }) {}

 private:
  std::stop_callback<std::function<void()>> on_stop_;
  std::jthread timer_;
};

SocketPtr dial_through(const std::string& url, net::HttpClientOptions options,
                       const std::string& node, const std::stop_token& stop) {
  options.connect_timeout = peer_connect_time;
  const auto peer = net::Endpoint::parse(url).and_then(
      [&](const net::Endpoint& endpoint) { return net::HttpClient::create(endpoint, options); });
  if (!peer) return nullptr;
  const auto upgrade =
      (*peer)->open_websocket({.target = std::string(peer_calls_path) + net::percent_encode(node),
                               .timeout = ring_time + peer_connect_time,
                               .stop = stop});
  return upgrade ? upgrade->socket : nullptr;
}

Result<CpuSample> to_sample(const Answer::Sample& sample) {
  if (!sample.failure.empty())
    KEELSON_TRY((Answer{Answer::Failure::unavailable, sample.failure}.outcome()));
  if (sample.used_us < 0 || sample.at_us < 0)
    return fail(Code::unavailable, "the time is negative");
  return CpuSample{sample.run, std::chrono::microseconds(sample.used_us),
                   std::chrono::microseconds(sample.at_us)};
}

}  // namespace

Result<> Network::connect(NetworkOptions options) {
  KEELSON_LET(routes, net::HttpClient::create({.unix_path = options.own_socket}));
  answerer_ = std::make_unique<Answerer>(local_, std::move(routes));
  options_ = std::move(options);
  return {};
}

bool Network::is_here(const std::string& node) const {
  return node.empty() || node == options_.own_node;
}

Result<SocketPtr> Network::dial(const std::string& node, const std::stop_token& stop) {
  Result<SocketPtr> direct = switchboard_.call(node, stop);
  if (direct) return direct;
  for (const std::string& url :
       options_.peers ? options_.peers(node) : std::vector<std::string>()) {
    if (SocketPtr socket = dial_through(url, options_.peer_options, node, stop)) return socket;
  }
  // An agent that has just started, or whose server has, is about to dial.
  if (answerer_ && direct.error().code == Code::not_found &&
      switchboard_.await_line(node, 2 * longest_redial_pause, stop)) {
    direct = switchboard_.call(node, stop);
    if (direct) return direct;
  }
  return fail(Code::unavailable, "{}; see `keelson node list`", direct.error().message);
}

Result<Network::Call> Network::call(const std::string& node, const Ask& ask, net::Duration patience,
                                    const std::stop_token& stop) {
  const Result<SocketPtr> socket = dial(node, stop);
  std::optional<Answer> answer;
  if (socket) {
    const HangUpTimer timer(**socket, patience, stop);
    if (say(**socket, ask)) answer = hear_answer(**socket);
  }
  if (stop.stop_requested())
    return fail(Code::cancelled, "the call to node {} was called off", node);
  if (!socket) return fail(socket.error());
  if (!answer) return fail(Code::unavailable, "lost touch with node {}", node);
  KEELSON_TRY(answer->outcome());
  return Call{*socket, std::move(*answer)};
}

Result<Outcome> Network::run(const Place& place, const Command& command) {
  if (is_here(place.node)) return local_->run(place, command);
  const std::chrono::milliseconds timeout = std::min(command.timeout, longest_command);
  Ask ask{.verb = Ask::Verb::run, .processes = {to_process(place)}, .timeout_ms = timeout.count()};
  ask.words.reserve(command.words.size());
  for (const std::string& word : command.words) ask.words.push_back({word});
  KEELSON_LET(made, call(place.node, ask, timeout + ring_time, command.stop));
  Answer& answer = made.answer;
  if (std::max(answer.output.value.size(), answer.errors.value.size()) > max_kept_output_bytes) {
    return fail(Code::unavailable, "node {} sent more output than it may", place.node);
  }
  return Outcome{answer.exit_code, std::move(answer.output.value), std::move(answer.errors.value),
                 answer.truncated};
}

std::vector<Result<CpuSample>> Network::cpu_on(const std::string& node,
                                               const std::vector<Place>& places) {
  if (is_here(node)) return local_->cpu(places);
  Ask ask{.verb = Ask::Verb::cpu};
  ask.processes.reserve(places.size());
  for (const Place& place : places) ask.processes.push_back(to_process(place));
  Result<Call> made = call(node, ask, ring_time, {});
  if (made && made->answer.samples.size() != places.size()) {
    made = fail(Code::unavailable, "node {} did not answer for each Process", node);
  }
  std::vector<Result<CpuSample>> samples;
  samples.reserve(places.size());
  for (size_t index = 0; index < places.size(); ++index) {
    samples.push_back(made ? to_sample(made->answer.samples[index]) : fail(made.error()));
  }
  return samples;
}

std::vector<Result<CpuSample>> Network::cpu(const std::vector<Place>& places) {
  std::map<std::string, std::vector<size_t>> by_node;
  for (size_t index = 0; index < places.size(); ++index)
    by_node[places[index].node].push_back(index);
  std::vector<Result<CpuSample>> samples(places.size());
  net::WorkerPool callers(max_nodes_asked_at_once, by_node.size());
  for (const auto& group : by_node) {
    const auto ask_node = [this, &group, &places, &samples] {
      const auto& [node, indexes] = group;
      std::vector<Place> asked;
      asked.reserve(indexes.size());
      for (const size_t index : indexes) asked.push_back(places[index]);
      std::vector<Result<CpuSample>> got = cpu_on(node, asked);
      for (size_t at = 0; at < indexes.size(); ++at) samples[indexes[at]] = std::move(got[at]);
    };
    if (is_here(group.first) || !callers.submit(ask_node)) ask_node();
  }
  callers.stop();
  return samples;
}

// It never asks a third instance, so no call can go round in a circle.
void Network::serve_peer(const net::ExchangePtr& exchange) {
  peer_calls_.run(exchange, [this, exchange](const std::stop_token& stop) -> resource::Reply<> {
    const std::string node = exchange->request().segments().back();
    SocketPtr agent;
    if (!is_here(node)) {
      KEELSON_LET(taken, switchboard_.call(node, stop));
      agent = std::move(taken);
    }
    const SocketPtr peer = net::accept_websocket(exchange);
    if (!peer) return {};
    if (!agent) {
      answerer_->answer(*peer);
      return {};
    }
    const std::stop_callback on_stop(stop, [&] { agent->close(); });
    splice(*peer, *agent);
    return {};
  });
}

}  // namespace keelson::reach
