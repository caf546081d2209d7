#include "api/net/websocket.h"

#include <condition_variable>
#include <mutex>
#include <utility>

#include "api/net/http1_wire.h"
#include "api/net/websocket_codec.h"

namespace keelson::net {
namespace {

// How far either side may run ahead of the other.
constexpr std::size_t websocket_buffer_bytes = 4 * pull_bytes;

// Stands between the loop and the threads that use the socket.
class WebSocketBridge final : public BodySource, public BodySink {
 public:
  explicit WebSocketBridge(ExchangePtr exchange) : exchange_(std::move(exchange)) {}

  bool send(std::string_view message) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock,
                  [this] { return over() || codec_.output().size() < websocket_buffer_bytes; });
    const bool sent = !over() && codec_.send(message);
    after_change();
    return sent;
  }

  std::optional<std::string> receive() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return over() || codec_.received_bytes() > 0; });
    auto message = codec_.take_message();
    after_change();
    return message;
  }

  void close() {
    const std::lock_guard lock(mutex_);
    codec_.close();
    after_change();
  }

  void on_data(std::string_view bytes) override {
    const std::lock_guard lock(mutex_);
    codec_.receive(bytes);
    after_change();
  }

  void on_end() override {}

  void on_exchange_closed() {
    const std::lock_guard lock(mutex_);
    changed_.notify_all();
  }

  Pull pull(std::string& out) override {
    const std::lock_guard lock(mutex_);
    out += std::exchange(codec_.output(), {});
    after_change();
    return codec_.closed() ? Pull::done : Pull::idle;
  }

  Pull stop(std::string& out) override {
    close();
    return pull(out);
  }

 private:
  [[nodiscard]] bool over() const { return codec_.closed() || exchange_->closed(); }

  // No call on the exchange here comes back before it returns, so the lock may be held.
  void after_change() {
    // Senders wait much sooner, so only the answers to a flood of pings can make this much output.
    const bool flooded = codec_.output().size() > 2 * max_websocket_message_bytes;
    const bool pause = flooded || codec_.received_bytes() > websocket_buffer_bytes;
    if (std::exchange(paused_, pause) != pause) {
      exchange_->post([this] { exchange_->pause_receiving(paused()); });
    }
    if (!codec_.output().empty() || codec_.closed()) exchange_->wake();
    changed_.notify_all();
  }

  [[nodiscard]] bool paused() {
    const std::lock_guard lock(mutex_);
    return paused_;
  }

  const ExchangePtr exchange_;
  std::mutex mutex_;
  std::condition_variable changed_;
  WebSocketCodec codec_{WebSocketCodec::Role::server};
  bool paused_ = false;
};

// The handler's hold on the bridge, which the exchange holds too.
class ServerWebSocket final : public WebSocket {
 public:
  explicit ServerWebSocket(std::shared_ptr<WebSocketBridge> bridge) : bridge_(std::move(bridge)) {}
  ~ServerWebSocket() override { bridge_->close(); }

  bool send(std::string_view message) override { return bridge_->send(message); }
  std::optional<std::string> receive() override { return bridge_->receive(); }
  void close() override { bridge_->close(); }

 private:
  std::shared_ptr<WebSocketBridge> bridge_;
};

}  // namespace

bool wants_websocket(const Request& request) {
  return !request.http2 && has_token(request.headers, "upgrade", "websocket");
}

std::shared_ptr<WebSocket> accept_websocket(const ExchangePtr& exchange,
                                            std::string_view subprotocol) {
  const Request& request = exchange->request();
  const std::string_view key = request.headers.get("sec-websocket-key");
  if (!wants_websocket(request) || request.method != "GET" || key.empty() ||
      request.headers.get("sec-websocket-version") != "13") {
    exchange->respond(text_response(400, "expected a WebSocket handshake, version 13\n"));
    return nullptr;
  }
  Response head{.status = 101,
                .headers = {{"connection", "Upgrade"},
                            {"upgrade", "websocket"},
                            {"sec-websocket-accept", websocket_accept_value(key)}}};
  if (!subprotocol.empty()) head.headers.add("sec-websocket-protocol", subprotocol);
  const auto bridge = std::make_shared<WebSocketBridge>(exchange);
  exchange->on_close([bridge] { bridge->on_exchange_closed(); });
  exchange->respond(std::move(head), bridge);
  exchange->receive(bridge);
  return std::make_shared<ServerWebSocket>(bridge);
}

}  // namespace keelson::net
