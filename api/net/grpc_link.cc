#include "api/net/grpc_link.h"

#include <utility>

namespace keelson::net {

ClientCall::ClientCall(std::string_view path, const GrpcCallOptions& options,
                       std::size_t max_message_bytes)
    : path_(path), metadata_(options.metadata), decoder_(max_message_bytes) {
  if (options.timeout) deadline_ = deadline_after(*options.timeout);
}

void ClientCall::arm(Reactor& reactor) {
  if (!deadline_) return;
  timer_ = reactor.after(*deadline_ - Clock::now(), [this] {
    end({GrpcCode::deadline_exceeded, "the server did not answer in time"});
  });
}

void ClientCall::send(std::string framed, bool last) {
  if (ended_ || send_closed_) return;
  if (sent_bytes_ == outbox_.size()) {
    outbox_ = std::move(framed);
    sent_bytes_ = 0;
  } else {
    outbox_ += framed;
  }
  send_closed_ = last;
  if (link_ == nullptr) return;
  nghttp2_session_resume_data(link_->session_.get(), id_);
  link_->flush_soon();
}

void ClientCall::resume() {
  if (link_ == nullptr) return;
  link_->session_.consume(id_, std::exchange(owed_window_bytes_, 0));
  link_->flush_soon();
}

void ClientCall::end(GrpcStatus status) {
  if (std::exchange(ended_, true)) return;
  timer_.cancel();
  std::shared_ptr<ClientCall> self;
  if (GrpcLink* link = link_) {
    self = link->detach(id_);
    link->session_.reset(id_, NGHTTP2_CANCEL);
    link->flush_soon();
  }
  on_end(std::move(status), !reached_wire_);
}

GrpcLink::GrpcLink(std::shared_ptr<Reactor> reactor, Descriptor socket,
                   std::optional<TlsSession> tls, Owner& owner, const Endpoint& endpoint,
                   const GrpcChannelOptions& options)
    : Connection(std::move(reactor), std::move(socket), std::move(tls)),
      owner_(owner),
      endpoint_(endpoint),
      options_(options),
      authority_(endpoint.authority()),
      session_(Http2Session::Role::client, this, set_callbacks,
               {{NGHTTP2_SETTINGS_ENABLE_PUSH, 0}}) {}

void GrpcLink::set_callbacks(nghttp2_session_callbacks* callbacks) {
  nghttp2_session_callbacks_set_on_frame_send_callback(
      callbacks, Http2Callback<&GrpcLink::on_frame_sent>::call);
  nghttp2_session_callbacks_set_on_header_callback(callbacks,
                                                   Http2Callback<&GrpcLink::on_header>::call);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
      callbacks, Http2Callback<&GrpcLink::on_data>::call);
  nghttp2_session_callbacks_set_on_frame_recv_callback(
      callbacks, Http2Callback<&GrpcLink::on_frame_received>::call);
  nghttp2_session_callbacks_set_on_stream_close_callback(
      callbacks, Http2Callback<&GrpcLink::on_stream_closed>::call);
}

bool GrpcLink::takes_calls() const {
  return ready_ && !failure_ && nghttp2_session_check_request_allowed(session_.get()) != 0;
}

void GrpcLink::begin(const std::shared_ptr<ClientCall>& call) {
  Http2Fields fields;
  fields.add(":method", "POST");
  fields.add(":scheme", endpoint_.tls ? "https" : "http");
  fields.add(":path", call->path_);
  fields.add(":authority", authority_);
  fields.add("content-type", "application/grpc");
  fields.add("te", "trailers");
  std::string timeout;
  if (call->deadline_) {
    timeout = format_grpc_timeout(*call->deadline_ - Clock::now());
    fields.add("grpc-timeout", timeout);
  }
  fields.add(call->metadata_);
  const nghttp2_data_provider body{.read_callback = Http2Callback<&GrpcLink::read_outbox>::call};
  const std::int32_t id =
      nghttp2_submit_request(session_.get(), nullptr, fields.data(), fields.size(), &body, nullptr);
  if (id < 0) return call->end({GrpcCode::unavailable, nghttp2_strerror(id)});
  call->link_ = this;
  call->id_ = id;
  calls_.emplace(id, call);
  flush_soon();
}

void GrpcLink::on_input(std::string_view bytes) {
  if (failure_) return;
  silent_periods_ = 0;
  if (const auto received = session_.receive(bytes); !received) break_off(received.error());
}

void GrpcLink::produce(std::string& out) {
  if (failure_) return;
  if (const auto produced = session_.produce(out); !produced) return break_off(produced.error());
  if (session_.over()) break_off({Code::unavailable, "the server ended the HTTP/2 session"});
}

void GrpcLink::break_off(const Error& reason) {
  failure_ = reason;
  set_deadline(Duration::zero());
}

void GrpcLink::on_closed(const Error& reason) {
  keepalive_.cancel();
  if (!failure_) failure_ = reason;
  const GrpcStatus status{
      reason.code == Code::cancelled ? GrpcCode::cancelled : GrpcCode::unavailable,
      fmt::format("{} {}: {}", ready_ ? "lost the connection to" : "cannot connect to",
                  endpoint_.url(), failure_->message)};
  const auto calls = std::exchange(calls_, {});
  for (const auto& [id, call] : calls) call->link_ = nullptr;
  owner_.on_link_closed(*this, status);
  for (const auto& [id, call] : calls) call->end(status);
}

// The first period began while the server was still being heard, so it does not count.
void GrpcLink::check_alive() {
  silent_periods_ = calls_.empty() ? 0 : silent_periods_ + 1;
  if (silent_periods_ > 2) return break_off({Code::timeout, "the server does not answer pings"});
  if (silent_periods_ == 2) {
    nghttp2_submit_ping(session_.get(), NGHTTP2_FLAG_NONE, nullptr);
    flush_soon();
  }
  keepalive_ = reactor()->after(options_.keepalive, [this] { check_alive(); });
}

ClientCall* GrpcLink::find(std::int32_t id) const {
  const auto found = calls_.find(id);
  return found == calls_.end() ? nullptr : found->second.get();
}

std::shared_ptr<ClientCall> GrpcLink::detach(std::int32_t id) {
  auto node = calls_.extract(id);
  if (!node) return nullptr;
  node.mapped()->link_ = nullptr;
  return std::move(node.mapped());
}

ssize_t GrpcLink::read_outbox(std::int32_t id, std::uint8_t* buffer, std::size_t room,
                              std::uint32_t* flags, nghttp2_data_source* /*source*/) {
  ClientCall* call = find(id);
  if (call == nullptr) return NGHTTP2_ERR_DEFERRED;
  const std::size_t count =
      call->outbox_.copy(reinterpret_cast<char*>(buffer), room, call->sent_bytes_);
  call->sent_bytes_ += count;
  if (call->send_closed_ && call->sent_bytes_ == call->outbox_.size()) {
    *flags |= NGHTTP2_DATA_FLAG_EOF;
  } else if (count == 0) {
    return NGHTTP2_ERR_DEFERRED;
  }
  return static_cast<ssize_t>(count);
}

int GrpcLink::on_frame_sent(const nghttp2_frame* frame) {
  if (frame->hd.type != NGHTTP2_HEADERS) return 0;
  if (ClientCall* call = find(frame->hd.stream_id)) call->reached_wire_ = true;
  return 0;
}

int GrpcLink::on_header(const nghttp2_frame* frame, const std::uint8_t* name,
                        std::size_t name_length, const std::uint8_t* value,
                        std::size_t value_length, std::uint8_t /*flags*/) {
  const std::string_view field = as_text(name, name_length);
  const bool is_status = field == "grpc-status" || field == "grpc-message";
  ClientCall* call = is_status || field == ":status" ? find(frame->hd.stream_id) : nullptr;
  if (call == nullptr) return 0;
  if (!is_status) {
    call->http_status_ = as_text(value, value_length);
  } else if (!call->status_fields_.has(field)) {
    call->status_fields_.add(field, as_text(value, value_length));
  }
  return 0;
}

int GrpcLink::on_data(std::uint8_t /*flags*/, std::int32_t id, const std::uint8_t* bytes,
                      std::size_t length) {
  nghttp2_session_consume_connection(session_.get(), length);
  ClientCall* call = find(id);
  if (call == nullptr) return 0;
  if (call->http_status_ != "200") {
    call->end(final_status(*call));
    return 0;
  }
  std::string_view input = as_text(bytes, length);
  while (const auto message = call->decoder_.next(input)) call->on_message(*message);
  call->owed_window_bytes_ += length;
  if (!call->decoder_.status().ok()) {
    call->end(call->decoder_.status());
  } else if (!call->holds_back()) {
    call->resume();
  }
  return 0;
}

int GrpcLink::on_frame_received(const nghttp2_frame* frame) {
  if (!std::exchange(ready_, true)) {
    clear_deadline();
    check_alive();
    owner_.on_link_ready(*this);
  }
  const bool carries = frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA;
  if (!carries || (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) == 0) return 0;
  const std::int32_t id = frame->hd.stream_id;
  if (nghttp2_session_get_stream_local_close(session_.get(), id) == 0) {
    session_.reset(id, NGHTTP2_NO_ERROR);
  }
  if (const auto call = detach(id)) call->end(final_status(*call));
  return 0;
}

int GrpcLink::on_stream_closed(std::int32_t id, std::uint32_t error_code) {
  const auto call = detach(id);
  if (!call) return 0;
  GrpcCode code = GrpcCode::internal;
  if (error_code == NGHTTP2_CANCEL) code = GrpcCode::cancelled;
  if (error_code == NGHTTP2_ENHANCE_YOUR_CALM) code = GrpcCode::resource_exhausted;
  if (error_code == NGHTTP2_REFUSED_STREAM) {
    code = GrpcCode::unavailable;
    call->reached_wire_ = false;
  }
  call->end(
      {code, fmt::format("the server reset the call: {}", nghttp2_http2_strerror(error_code))});
  return 0;
}

GrpcStatus GrpcLink::final_status(ClientCall& call) {
  call.decoder_.finish();
  if (auto status = find_grpc_status(call.status_fields_)) {
    if (status->ok()) return call.decoder_.status();
    return std::move(*status);
  }
  const std::string& http = call.http_status_;
  GrpcCode code = GrpcCode::unknown;
  if (http == "401") code = GrpcCode::unauthenticated;
  if (http == "403") code = GrpcCode::permission_denied;
  if (http == "404") code = GrpcCode::unimplemented;
  if (http == "429" || http == "502" || http == "503" || http == "504")
    code = GrpcCode::unavailable;
  return {code, fmt::format("the server answered with HTTP status {} and no gRPC status", http)};
}

}  // namespace keelson::net
