#include "api/net/client_websocket.h"

#include <functional>
#include <mutex>
#include <utility>

#include "api/net/websocket_codec.h"

namespace keelson::net {
namespace {

class ClientWebSocket final : public WebSocket {
 public:
  ClientWebSocket(std::unique_ptr<BlockingSocket> socket, std::string_view received,
                  const std::stop_token& stop)
      : socket_(std::move(socket)), on_stop_(stop, [this] { socket_->interrupt(); }) {
    codec_.receive(received);
  }

  ~ClientWebSocket() override { close(); }

  bool send(std::string_view message) override {
    const std::lock_guard writing(write_mutex_);
    {
      const std::lock_guard lock(codec_mutex_);
      if (!codec_.send(message)) return false;
    }
    return write_output(Clock::time_point::max());
  }

  std::optional<std::string> receive() override {
    for (std::string bytes;;) {
      std::optional<std::string> message;
      bool closed = false;
      {
        const std::lock_guard lock(codec_mutex_);
        codec_.receive(std::exchange(bytes, {}));
        message = codec_.take_message();
        closed = codec_.closed();
      }
      write_control_frames();
      if (message || closed) return message;
      if (!socket_->read(bytes, Clock::time_point::max())) return std::nullopt;
    }
  }

  void close() override {
    {
      const std::lock_guard lock(codec_mutex_);
      codec_.close();
    }
    write_control_frames();
    socket_->interrupt();
  }

 private:
  // Never waits behind a sender, who will take them along with its next message.
  void write_control_frames() {
    const std::unique_lock writing(write_mutex_, std::try_to_lock);
    if (writing && !write_output(Clock::now() + std::chrono::seconds(5))) socket_->interrupt();
  }

  bool write_output(Clock::time_point deadline) {
    std::string output;
    {
      const std::lock_guard lock(codec_mutex_);
      output.swap(codec_.output());
    }
    return output.empty() || socket_->write(output, deadline).has_value();
  }

  std::unique_ptr<BlockingSocket> socket_;
  std::mutex write_mutex_;  // Taken first.
  std::mutex codec_mutex_;
  WebSocketCodec codec_{WebSocketCodec::Role::client};
  std::stop_callback<std::function<void()>> on_stop_;
};

}  // namespace

std::shared_ptr<WebSocket> make_client_websocket(std::unique_ptr<BlockingSocket> socket,
                                                 std::string_view received,
                                                 const std::stop_token& stop) {
  return std::make_shared<ClientWebSocket>(std::move(socket), received, stop);
}

}  // namespace keelson::net
