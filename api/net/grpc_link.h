// api/net/grpc_link.h (internal): one HTTP/2 connection of a GrpcChannel, and the calls on it.
// Everything here is for the loop only.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "api/net/connection.h"
#include "api/net/grpc_client.h"
#include "api/net/grpc_framing.h"
#include "api/net/http2_session.h"

namespace keelson::net {

class GrpcLink;

// One call, from before it has a connection until it ends.
class ClientCall : public std::enable_shared_from_this<ClientCall> {
 public:
  ClientCall(std::string_view path, const GrpcCallOptions& options, std::size_t max_message_bytes);
  virtual ~ClientCall() = default;

  // Starts the clock, if the call has a timeout.
  void arm(Reactor& reactor);
  void send(std::string framed, bool last);
  // Gives back window that `holds_back` kept.
  void resume();
  // Ends the call from our side. Only the first ending counts.
  void end(GrpcStatus status);
  [[nodiscard]] bool ended() const { return ended_; }

 protected:
  virtual void on_message(std::string_view message) = 0;
  // Called after each run of messages. True makes the server wait until `resume`.
  [[nodiscard]] virtual bool holds_back() { return false; }
  virtual void on_end(GrpcStatus status, bool unsent) = 0;

 private:
  friend class GrpcLink;

  std::string path_;
  Headers metadata_;
  std::optional<Clock::time_point> deadline_;
  Timer timer_;
  GrpcLink* link_ = nullptr;
  std::int32_t id_ = 0;
  std::string outbox_;
  std::size_t sent_bytes_ = 0;
  GrpcDecoder decoder_;
  std::size_t owed_window_bytes_ = 0;
  std::string http_status_;
  Headers status_fields_;
  bool send_closed_ = false;
  bool reached_wire_ = false;
  bool ended_ = false;
};

class GrpcLink final : public Connection {
 public:
  class Owner {
   public:
    // The server has answered, so calls may begin.
    virtual void on_link_ready(GrpcLink& link) = 0;
    virtual void on_link_closed(GrpcLink& link, const GrpcStatus& status) = 0;

   protected:
    ~Owner() = default;
  };

  // The owner, the endpoint and the options must outlive the link's closing.
  GrpcLink(std::shared_ptr<Reactor> reactor, Descriptor socket, std::optional<TlsSession> tls,
           Owner& owner, const Endpoint& endpoint, const GrpcChannelOptions& options);

  [[nodiscard]] bool ready() const { return ready_; }
  // Ready, and not told by the server to go away.
  [[nodiscard]] bool takes_calls() const;
  void begin(const std::shared_ptr<ClientCall>& call);

 private:
  friend class ClientCall;
  static void set_callbacks(nghttp2_session_callbacks* callbacks);

  void on_input(std::string_view bytes) override;
  [[nodiscard]] bool wants_input() const override { return true; }
  void produce(std::string& out) override;
  void on_closed(const Error& reason) override;
  void break_off(const Error& reason);
  void check_alive();

  [[nodiscard]] ClientCall* find(std::int32_t id) const;
  [[nodiscard]] std::shared_ptr<ClientCall> detach(std::int32_t id);
  ssize_t read_outbox(std::int32_t id, std::uint8_t* buffer, std::size_t room, std::uint32_t* flags,
                      nghttp2_data_source* source);
  int on_frame_sent(const nghttp2_frame* frame);
  int on_header(const nghttp2_frame* frame, const std::uint8_t* name, std::size_t name_length,
                const std::uint8_t* value, std::size_t value_length, std::uint8_t flags);
  int on_data(std::uint8_t flags, std::int32_t id, const std::uint8_t* bytes, std::size_t length);
  int on_frame_received(const nghttp2_frame* frame);
  int on_stream_closed(std::int32_t id, std::uint32_t error_code);
  [[nodiscard]] static GrpcStatus final_status(ClientCall& call);

  Owner& owner_;
  const Endpoint& endpoint_;
  const GrpcChannelOptions& options_;
  std::string authority_;
  Http2Session session_;
  absl::flat_hash_map<std::int32_t, std::shared_ptr<ClientCall>> calls_;
  std::optional<Error> failure_;
  Timer keepalive_;
  int silent_periods_ = 0;
  bool ready_ = false;
};

}  // namespace keelson::net
