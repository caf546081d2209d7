#include "controllers/reach/switchboard.h"

#include <absl/random/random.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "api/rest/api.h"

namespace keelson::reach {
namespace {

// A close waits behind what the node has not read, such as input that a command does not take. The
// node would then never learn that its caller has gone, so the connection is broken off soon after.
class TakenCall final : public net::WebSocket {
 public:
  TakenCall(net::ExchangePtr exchange, SocketPtr socket)
      : exchange_(std::move(exchange)), socket_(std::move(socket)) {}
  ~TakenCall() override { close(); }

  bool send(std::string_view message) override { return socket_->send(message); }
  std::optional<std::string> receive() override { return socket_->receive(); }
  void close() override {
    constexpr std::chrono::seconds closing_time{1};
    socket_->close();
    exchange_->after(closing_time, [&exchange = *exchange_] { exchange.abort(); });
  }

 private:
  const net::ExchangePtr exchange_;
  const SocketPtr socket_;
};

}  // namespace

class Switchboard::Line final : public net::BodySource, public std::enable_shared_from_this<Line> {
 public:
  explicit Line(net::ExchangePtr exchange) : exchange_(std::move(exchange)) {}

  void write(std::string_view text) {
    constexpr size_t max_unsent_bytes = size_t{64} * 1024;
    {
      const std::lock_guard lock(mutex_);
      if (unsent_.size() < max_unsent_bytes) unsent_.append(text).push_back('\n');
    }
    exchange_->wake();
  }

  // Silence tells the node that the line is dead.
  void keep_alive() {
    exchange_->after(line_check_interval, [weak = weak_from_this()] {
      const auto self = weak.lock();
      if (!self) return;
      self->write({});
      self->keep_alive();
    });
  }

  void cut() { exchange_->abort(); }

  net::Pull pull(std::string& out) override {
    const std::lock_guard lock(mutex_);
    out += std::exchange(unsent_, {});
    return net::Pull::idle;
  }

  net::Pull stop(std::string& /*out*/) override { return net::Pull::done; }

 private:
  const net::ExchangePtr exchange_;
  std::mutex mutex_;
  std::string unsent_;
};

void Switchboard::handle(const net::ExchangePtr& exchange, const std::string& node) {
  const std::string_view path = exchange->request().path();
  if (path == calls_path) return open_line(exchange, node);
  take_call(exchange, node, std::string(path.substr(calls_path.size() + 1)));
}

void Switchboard::open_line(const net::ExchangePtr& exchange, const std::string& node) {
  constexpr size_t max_lines_of_one_node = 8;
  const auto line = std::make_shared<Line>(exchange);
  std::shared_ptr<Line> oldest;
  {
    const std::lock_guard lock(mutex_);
    auto& lines = lines_[node];
    std::erase_if(lines, [](const auto& one) { return one.expired(); });
    if (lines.size() == max_lines_of_one_node) {
      oldest = lines.front().lock();
      lines.erase(lines.begin());
    }
    lines.push_back(line);
    changed_.notify_all();
  }
  if (oldest) oldest->cut();
  exchange->respond(net::make_response(200, "text/plain", {}), line);
  line->keep_alive();
}

void Switchboard::take_call(const net::ExchangePtr& exchange, const std::string& node,
                            const std::string& id) {
  const std::lock_guard lock(mutex_);
  const auto call = ringing_.find(id);
  if (call == ringing_.end() || call->second.node != node || call->second.socket) {
    return exchange->respond(
        rest::status_response({resource::Reason::not_found, "no such call is waiting"}));
  }
  SocketPtr socket = net::accept_websocket(exchange);
  if (!socket) return;
  call->second.socket = std::make_shared<TakenCall>(exchange, std::move(socket));
  changed_.notify_all();
}

bool Switchboard::await_line(const std::string& node, net::Duration patience,
                             const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, stop, patience, [&] {
    const auto lines = lines_.find(node);
    return lines != lines_.end() &&
           !std::ranges::all_of(lines->second, [](const auto& line) { return line.expired(); });
  });
}

Result<SocketPtr> Switchboard::call(const std::string& node, const std::stop_token& stop) {
  thread_local absl::BitGen random;
  const std::string id = fmt::format("{:x}", absl::Uniform<uint64_t>(random));
  std::unique_lock lock(mutex_);
  bool has_rung = false;
  if (const auto lines = lines_.find(node); lines != lines_.end()) {
    for (const auto& weak : lines->second) {
      const auto line = weak.lock();
      if (line) line->write(id);
      has_rung = has_rung || line;
    }
  }
  if (!has_rung) return fail(Code::not_found, "the agent of node {} is not connected", node);

  const Ringing& ringing = ringing_[id] = {node};
  changed_.wait_for(lock, stop, ring_time, [&] { return ringing.socket != nullptr; });
  SocketPtr socket = std::move(ringing_.extract(id).mapped().socket);
  if (socket) return socket;
  return fail(Code::unavailable, "the agent of node {} does not answer", node);
}

}  // namespace keelson::reach
