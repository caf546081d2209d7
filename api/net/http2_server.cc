// HTTP/2 for a server: many exchanges on one connection, which take turns to send.
#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <deque>
#include <utility>

#include "api/net/grpc_server.h"
#include "api/net/http2_session.h"
#include "api/net/server_exchange.h"
#include "api/net/server_protocol.h"
#include "api/net/stranger.h"

namespace keelson::net {
namespace {

constexpr auto time_to_finish_sending = std::chrono::seconds(2);
constexpr std::size_t frame_header_bytes = 9;
constexpr std::size_t bytes_per_field = 32;  // As HTTP/2 counts a header list.

class Http2Server final : public ServerProtocol, private Carrier {
 public:
  explicit Http2Server(ProtocolContext context)
      : context_(std::move(context)),
        session_(Http2Session::Role::server, this, set_callbacks,
                 {{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, context_.limits.max_streams},
                  {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, context_.limits.max_header_bytes}}) {}

  void on_input(std::string_view bytes) override {
    if (!broken_ && !session_.receive(bytes)) break_off();
  }

  // A client that provokes frames without reading them is made to wait.
  [[nodiscard]] bool wants_input() const override {
    const std::size_t queued = nghttp2_session_get_outbound_queue_size(session_.get());
    return queued < 4 * std::size_t{context_.limits.max_streams} + 1024;
  }

  void advance() override {
    while (!waiting_.empty() && !backlogged()) {
      Stream* stream = find(waiting_.front());
      waiting_.pop_front();
      if (stream != nullptr) dispatch(*stream);
    }
  }

  void produce(std::string& out) override {
    if (broken_) return;
    out_ = &out;
    if (!session_.produce(out)) return break_off();
    if (!waiting_.empty() && !backlogged()) context_.transport.flush_soon();
    if (session_.over()) context_.transport.finish();
  }

  [[nodiscard]] std::optional<Clock::time_point> idle_since() const override {
    return working_streams_ == 0 ? std::optional(idle_since_) : std::nullopt;
  }

  void stop() override {
    nghttp2_submit_goaway(session_.get(), NGHTTP2_FLAG_NONE,
                          nghttp2_session_get_last_proc_stream_id(session_.get()), NGHTTP2_NO_ERROR,
                          nullptr, 0);
    stopping_ = true;
    for (auto& [id, stream] : streams_) stream.exchange->stop();
    context_.transport.flush_soon();
  }

  void close() override {
    for (auto& [id, stream] : std::exchange(streams_, {})) stream.exchange->close();
  }

 private:
  struct Stream {
    std::shared_ptr<ServerExchange> exchange;
    // Its shares of the connection's totals.
    std::size_t head_bytes = 0;
    std::size_t body_bytes = 0;
    std::size_t reply_bytes = 0;
    bool reset = false;
    bool is_work = false;  // The handler has it, and it is no stranger's.
  };

  static void set_callbacks(nghttp2_session_callbacks* callbacks) {
    nghttp2_session_callbacks_set_on_begin_headers_callback(
        callbacks, Http2Callback<&Http2Server::on_begin_headers>::call);
    nghttp2_session_callbacks_set_on_header_callback(callbacks,
                                                     Http2Callback<&Http2Server::on_header>::call);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
        callbacks, Http2Callback<&Http2Server::on_data>::call);
    nghttp2_session_callbacks_set_on_frame_recv_callback(
        callbacks, Http2Callback<&Http2Server::on_frame_received>::call);
    nghttp2_session_callbacks_set_send_data_callback(callbacks,
                                                     Http2Callback<&Http2Server::send_data>::call);
    nghttp2_session_callbacks_set_on_frame_send_callback(
        callbacks, Http2Callback<&Http2Server::on_frame_sent>::call);
    nghttp2_session_callbacks_set_on_stream_close_callback(
        callbacks, Http2Callback<&Http2Server::on_stream_closed>::call);
  }

  [[nodiscard]] Stream* find(std::int32_t id) {
    const auto found = streams_.find(id);
    return found == streams_.end() ? nullptr : &found->second;
  }

  [[nodiscard]] bool backlogged() const {
    return reply_bytes_ > context_.limits.max_buffered_bytes / 8;
  }

  // Brings the totals up to date with one stream, and resets it if it has pushed them too far. A
  // reply of any size may pass while it is the only large one.
  void account(Stream& stream) {
    const std::size_t body = stream.exchange->held_body_bytes();
    const std::size_t reply = stream.exchange->replying() ? stream.exchange->unsent().size() : 0;
    const bool grew = body > stream.body_bytes || reply > stream.reply_bytes;
    request_bytes_ += body - std::exchange(stream.body_bytes, body);
    reply_bytes_ += reply - std::exchange(stream.reply_bytes, reply);
    if (grew && request_bytes_ + reply_bytes_ - reply > context_.limits.max_buffered_bytes) {
      reset(stream, NGHTTP2_ENHANCE_YOUR_CALM);
    }
  }

  // The exchange closes without waiting for the frame to leave, since the client may not be
  // reading.
  void reset(Stream& stream, std::uint32_t error_code) {
    if (std::exchange(stream.reset, true)) return;
    const std::int32_t id = stream.exchange->id();
    session_.reset(id, error_code);
    stream.exchange->post([this, id] { on_stream_closed(id, NGHTTP2_CANCEL); });
    context_.transport.flush_soon();
  }

  void break_off() {
    broken_ = true;
    context_.transport.set_deadline(Duration::zero());
  }

  static bool starts_request(const nghttp2_frame* frame) {
    return frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST;
  }

  static bool ends_stream(const nghttp2_frame* frame) {
    return (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) &&
           (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
  }

  int on_begin_headers(const nghttp2_frame* frame) {
    if (!starts_request(frame)) return 0;
    head_ = {.peer = context_.peer, .http2 = true};
    head_bytes_ = 0;
    return 0;
  }

  int on_header(const nghttp2_frame* frame, const std::uint8_t* name_bytes, std::size_t name_length,
                const std::uint8_t* value_bytes, std::size_t value_length, std::uint8_t /*flags*/) {
    if (!starts_request(frame)) return 0;
    head_bytes_ += name_length + value_length + bytes_per_field;
    if (head_bytes_ > context_.limits.max_header_bytes) return 0;
    const std::string_view name = as_text(name_bytes, name_length);
    const std::string_view value = as_text(value_bytes, value_length);
    if (!name.starts_with(':')) {
      head_.headers.add(name, value);
    } else if (name == ":path") {
      head_.target = value;
    } else if (name == ":method") {
      head_.method = value;
    } else if (name == ":authority") {
      head_.headers.add("host", value);
    }
    return 0;
  }

  int on_frame_received(const nghttp2_frame* frame) {
    if (!std::exchange(greeted_, true)) context_.transport.clear_deadline();
    if (starts_request(frame)) begin_request(frame->hd.stream_id);
    if (Stream* stream = ends_stream(frame) ? find(frame->hd.stream_id) : nullptr) {
      if (!stream->reset) stream->exchange->end_body();
      account(*stream);
    }
    return 0;
  }

  void begin_request(std::int32_t id) {
    if (stopping_ || request_bytes_ > context_.limits.max_buffered_bytes) {
      return session_.reset(id, NGHTTP2_REFUSED_STREAM);
    }
    Stream& stream = streams_[id];
    stream.exchange =
        std::make_shared<ServerExchange>(context_.reactor, static_cast<Carrier&>(*this), id);
    stream.exchange->request_to_fill() = std::move(head_);
    if (head_bytes_ > context_.limits.max_header_bytes) {
      return stream.exchange->respond(head_too_large(context_.limits));
    }
    stream.head_bytes = head_bytes_;
    request_bytes_ += head_bytes_;
    if (!waiting_.empty() || backlogged()) return keep_waiting(id);
    dispatch(stream);
  }

  void dispatch(Stream& stream) {
    stream.exchange->dispatch(context_.handler);
    stream.is_work = !is_strangers(*stream.exchange);
    if (stream.is_work) ++working_streams_;
  }

  void keep_waiting(std::int32_t id) {
    if (waiting_.size() > 2 * streams_.size()) {
      std::erase_if(waiting_, [this](std::int32_t other) { return !streams_.contains(other); });
    }
    waiting_.push_back(id);
  }

  int on_data(std::uint8_t /*flags*/, std::int32_t id, const std::uint8_t* bytes,
              std::size_t length) {
    nghttp2_session_consume_connection(session_.get(), length);
    Stream* stream = find(id);
    if (stream == nullptr || stream->reset) return 0;
    stream->exchange->add_body(as_text(bytes, length));
    account(*stream);
    return 0;
  }

  void on_reply_started(ServerExchange& exchange) override {
    Stream* stream = find(exchange.id());
    if (stream == nullptr || stream->reset) return;
    const Response& reply = exchange.reply();
    const std::string status = std::to_string(reply.status);
    std::string length;
    Http2Fields fields;
    fields.add(":status", status);
    fields.add(reply.headers);
    if (!exchange.streamed() && !reply.body.empty() && reply.trailers.empty()) {
      length = std::to_string(reply.body.size());
      fields.add("content-length", length);
    }
    const bool has_body = exchange.reply_has_body() &&
                          (exchange.streamed() || !reply.body.empty() || !reply.trailers.empty());
    const nghttp2_data_provider body{.read_callback = Http2Callback<&Http2Server::plan_data>::call};
    // Incremental streams of equal urgency are served in turn, one frame each.
    const nghttp2_extpri in_turn{.urgency = NGHTTP2_EXTPRI_DEFAULT_URGENCY, .inc = 1};
    nghttp2_session_change_extpri_stream_priority(session_.get(), exchange.id(), &in_turn, 1);
    nghttp2_submit_response(session_.get(), exchange.id(), fields.data(), fields.size(),
                            has_body ? &body : nullptr);
    account(*stream);
    context_.transport.flush_soon();
  }

  // Called when the stream's turn has come and its window is open. `send_data` follows at once.
  ssize_t plan_data(std::int32_t id, std::uint8_t* /*buffer*/, std::size_t room,
                    std::uint32_t* flags, nghttp2_data_source* /*source*/) {
    Stream* stream = find(id);
    if (stream == nullptr) return NGHTTP2_ERR_DEFERRED;
    ServerExchange& exchange = *stream->exchange;
    exchange.refill();
    const std::size_t unsent = exchange.unsent().size();
    const Pull state = exchange.source_state();
    if (unsent == 0 && state == Pull::failed) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    if (unsent == 0 && state != Pull::done) return NGHTTP2_ERR_DEFERRED;
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
    if (unsent <= room && state == Pull::done) *flags |= end_reply(exchange);
    return static_cast<ssize_t>(std::min(unsent, room));
  }

  std::uint32_t end_reply(const ServerExchange& exchange) {
    if (exchange.reply().trailers.empty()) return NGHTTP2_DATA_FLAG_EOF;
    Http2Fields fields;
    fields.add(exchange.reply().trailers);
    nghttp2_submit_trailer(session_.get(), exchange.id(), fields.data(), fields.size());
    return NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
  }

  int send_data(nghttp2_frame* frame, const std::uint8_t* header, std::size_t length,
                nghttp2_data_source* /*source*/) {
    Stream& stream = streams_.at(frame->hd.stream_id);
    out_->append(as_text(header, frame_header_bytes));
    out_->append(stream.exchange->unsent().substr(0, length));
    stream.exchange->mark_sent(length);
    account(stream);
    return out_->size() < write_bytes ? 0 : NGHTTP2_ERR_PAUSE;
  }

  // Once the reply is complete, a client that is still sending is told that it may stop. gRPC
  // expects that at once, but curl drops a reply that a reset follows too closely.
  int on_frame_sent(const nghttp2_frame* frame) {
    const std::int32_t id = frame->hd.stream_id;
    if (!ends_stream(frame) || nghttp2_session_get_stream_remote_close(session_.get(), id) != 0) {
      return 0;
    }
    const Stream* stream = find(id);
    if (stream == nullptr || is_grpc(stream->exchange->request())) {
      session_.reset(id, NGHTTP2_NO_ERROR);
    } else {
      stream->exchange->after(time_to_finish_sending,
                              [this, id] { reset(streams_.at(id), NGHTTP2_NO_ERROR); });
    }
    return 0;
  }

  int on_stream_closed(std::int32_t id, std::uint32_t /*error_code*/) {
    auto node = streams_.extract(id);
    if (!node) return 0;
    const Stream& stream = node.mapped();
    request_bytes_ -= stream.head_bytes + stream.body_bytes;
    reply_bytes_ -= stream.reply_bytes;
    if (stream.is_work && --working_streams_ == 0) idle_since_ = Clock::now();
    if (!waiting_.empty()) context_.transport.flush_soon();
    stream.exchange->close();
    return 0;
  }

  void on_reply_woken(ServerExchange& exchange) override {
    nghttp2_session_resume_data(session_.get(), exchange.id());
    context_.transport.flush_soon();
  }

  void on_body_wanted(ServerExchange& /*exchange*/) override {}

  void on_body_taken(ServerExchange& exchange, std::size_t bytes) override {
    session_.consume(exchange.id(), bytes);
    if (Stream* stream = find(exchange.id())) account(*stream);
    context_.transport.flush_soon();
  }

  void on_abort(ServerExchange& exchange) override {
    if (Stream* stream = find(exchange.id())) reset(*stream, NGHTTP2_CANCEL);
  }

  ProtocolContext context_;
  Http2Session session_;
  absl::flat_hash_map<std::int32_t, Stream> streams_;
  std::deque<std::int32_t> waiting_;  // Kept from the handler until the client has read more.
  Request head_;                      // A connection carries one head at a time.
  std::size_t head_bytes_ = 0;
  std::size_t working_streams_ = 0;
  std::size_t request_bytes_ = 0;
  std::size_t reply_bytes_ = 0;
  std::string* out_ = nullptr;  // During `produce`.
  Clock::time_point idle_since_ = Clock::now();
  bool greeted_ = false;
  bool stopping_ = false;
  bool broken_ = false;
};

}  // namespace

std::unique_ptr<ServerProtocol> make_http2_server(ProtocolContext context) {
  return std::make_unique<Http2Server>(std::move(context));
}

}  // namespace keelson::net
