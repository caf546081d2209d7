#include "api/net/websocket_codec.h"

#include <absl/strings/escaping.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <wslay/wslay.h>

#include <array>
#include <utility>

#include "api/net/websocket.h"
#include "store/result.h"

namespace keelson::net {

struct WebSocketCodec::Callbacks {
  static WebSocketCodec& codec(void* self) { return *static_cast<WebSocketCodec*>(self); }

  static ssize_t read(wslay_event_context* context, std::uint8_t* buffer, std::size_t room,
                      int /*flags*/, void* self) {
    std::string_view& input = codec(self).input_;
    if (input.empty()) {
      wslay_event_set_error(context, WSLAY_ERR_WOULDBLOCK);
      return -1;
    }
    const std::size_t count = input.copy(reinterpret_cast<char*>(buffer), room);
    input.remove_prefix(count);
    return static_cast<ssize_t>(count);
  }

  static ssize_t write(wslay_event_context* /*context*/, const std::uint8_t* bytes,
                       std::size_t length, int /*flags*/, void* self) {
    codec(self).output_.append(reinterpret_cast<const char*>(bytes), length);
    return static_cast<ssize_t>(length);
  }

  static int make_mask(wslay_event_context* /*context*/, std::uint8_t* mask, std::size_t length,
                       void* /*self*/) {
    return RAND_bytes(mask, static_cast<int>(length)) == 1 ? 0 : -1;
  }

  static void on_message(wslay_event_context* /*context*/,
                         const wslay_event_on_msg_recv_arg* message, void* self) {
    if (wslay_is_ctrl_frame(message->opcode)) return;
    const auto* text = reinterpret_cast<const char*>(message->msg);
    codec(self).messages_.emplace_back(text, text + message->msg_length);
    codec(self).received_bytes_ += sizeof(std::string) + message->msg_length;
  }
};

WebSocketCodec::WebSocketCodec(Role role) {
  const wslay_event_callbacks callbacks{.recv_callback = Callbacks::read,
                                        .send_callback = Callbacks::write,
                                        .genmask_callback = Callbacks::make_mask,
                                        .on_msg_recv_callback = Callbacks::on_message};
  const auto create =
      role == Role::server ? wslay_event_context_server_init : wslay_event_context_client_init;
  invariant(create(&context_, &callbacks, this) == 0, "there is memory for a WebSocket");
  wslay_event_config_set_max_recv_msg_length(context_, max_websocket_message_bytes);
}

WebSocketCodec::~WebSocketCodec() { wslay_event_context_free(context_); }

void WebSocketCodec::receive(std::string_view bytes) {
  // wslay also returns when its own buffer ends inside a frame's header.
  for (input_ = bytes; !input_.empty() && !closed_;) {
    closed_ = wslay_event_recv(context_) != 0;
    write_frames();
  }
}

std::optional<std::string> WebSocketCodec::take_message() {
  if (messages_.empty()) return std::nullopt;
  std::string message = std::move(messages_.front());
  messages_.pop_front();
  received_bytes_ -= sizeof(std::string) + message.size();
  return message;
}

bool WebSocketCodec::send(std::string_view message) {
  if (message.size() > max_websocket_message_bytes) close();
  if (closed_) return false;
  const wslay_event_msg frame{
      WSLAY_BINARY_FRAME, reinterpret_cast<const std::uint8_t*>(message.data()), message.size()};
  const bool queued = wslay_event_queue_msg(context_, &frame) == 0;
  write_frames();
  return queued;
}

void WebSocketCodec::close() {
  if (closed_) return;
  wslay_event_queue_close(context_, WSLAY_CODE_NORMAL_CLOSURE, nullptr, 0);
  write_frames();
}

void WebSocketCodec::write_frames() {
  const bool failed = wslay_event_send(context_) != 0;
  closed_ = closed_ || failed || wslay_event_get_close_sent(context_) != 0 ||
            wslay_event_want_read(context_) == 0;
}

std::string make_websocket_key() {
  std::array<unsigned char, 16> nonce{};
  RAND_bytes(nonce.data(), nonce.size());
  return absl::Base64Escape(std::string(nonce.begin(), nonce.end()));
}

std::string websocket_accept_value(std::string_view key) {
  const std::string text = std::string(key) + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  SHA1(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return absl::Base64Escape(std::string(digest.begin(), digest.end()));
}

}  // namespace keelson::net
