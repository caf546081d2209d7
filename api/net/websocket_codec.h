// api/net/websocket_codec.h (internal): one end of a WebSocket as a state machine, with no socket.
#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct wslay_event_context;

namespace keelson::net {

// For one thread at a time. It answers pings and the peer's close by itself.
class WebSocketCodec {
 public:
  enum class Role : bool { client, server };

  explicit WebSocketCodec(Role role);
  WebSocketCodec(const WebSocketCodec&) = delete;
  WebSocketCodec& operator=(const WebSocketCodec&) = delete;
  ~WebSocketCodec();

  void receive(std::string_view bytes);
  [[nodiscard]] std::optional<std::string> take_message();
  // About how much memory the messages not yet taken hold.
  [[nodiscard]] std::size_t received_bytes() const { return received_bytes_; }

  // False if the socket is closed, or the message so large that it closes it.
  [[nodiscard]] bool send(std::string_view message);
  void close();
  // For the peer.
  [[nodiscard]] std::string& output() { return output_; }
  // No more messages will arrive, and nothing more will be added to the output.
  [[nodiscard]] bool closed() const { return closed_; }

 private:
  struct Callbacks;
  void write_frames();

  wslay_event_context* context_ = nullptr;
  std::string_view input_;
  std::deque<std::string> messages_;
  std::size_t received_bytes_ = 0;
  std::string output_;
  bool closed_ = false;
};

// The handshake's Sec-WebSocket-Key, and the Sec-WebSocket-Accept that answers it.
[[nodiscard]] std::string make_websocket_key();
[[nodiscard]] std::string websocket_accept_value(std::string_view key);

}  // namespace keelson::net
