#include "bench/support/http2_driver.h"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>

#include "api/net/http2_session.h"

namespace keelson::bench {
namespace {

constexpr std::size_t frame_header_bytes = 9;
constexpr std::int64_t max_frame_bytes = 16384;
constexpr std::uint32_t our_window_bytes = 1U << 30U;

std::uint32_t read_number(std::string_view bytes) {
  std::uint32_t number = 0;
  for (const char byte : bytes) number = number << 8U | static_cast<unsigned char>(byte);
  return number;
}

std::string number_bytes(std::uint32_t number) {
  return {static_cast<char>(number >> 24U), static_cast<char>(number >> 16U),
          static_cast<char>(number >> 8U), static_cast<char>(number)};
}

void write_frame(std::string& out, int type, int flags, std::uint32_t stream,
                 std::string_view payload) {
  out += number_bytes(static_cast<std::uint32_t>(payload.size() << 8U) | type);
  out += static_cast<char>(flags);
  out += number_bytes(stream);
  out += payload;
}

}  // namespace

struct Http2Driver::Frame {
  std::uint8_t type = 0;
  std::uint8_t flags = 0;
  std::uint32_t stream = 0;
  std::string_view payload;

  [[nodiscard]] bool has(int flag) const { return (flags & flag) != 0; }
};

Http2Driver::Http2Driver(const net::Endpoint& endpoint, std::function<void(Slot&)> on_reply)
    : scheme_(endpoint.tls ? "https" : "http"),
      authority_(endpoint.authority()),
      on_reply_(std::move(on_reply)),
      control_(NGHTTP2_CLIENT_MAGIC) {
  nghttp2_hd_deflater* deflater = nullptr;
  nghttp2_hd_inflater* inflater = nullptr;
  nghttp2_hd_deflate_new(&deflater, NGHTTP2_DEFAULT_HEADER_TABLE_SIZE);
  nghttp2_hd_inflate_new(&inflater);
  deflater_ = {deflater, nghttp2_hd_deflate_del};
  inflater_ = {inflater, nghttp2_hd_inflate_del};
  const std::string window = number_bytes(our_window_bytes);
  write_frame(control_, NGHTTP2_SETTINGS, 0, 0,
              number_bytes(NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE).substr(2) + window);
  write_frame(control_, NGHTTP2_WINDOW_UPDATE, 0, 0, window);
}

void Http2Driver::send(Slot& slot) { unopened_.push_back(&slot); }

void Http2Driver::produce(std::string& out) {
  out += control_;
  control_.clear();
  std::erase_if(sending_, [&](std::uint32_t id) {
    const auto stream = streams_.find(id);
    return stream == streams_.end() || write_body(id, stream->second, out);
  });
  for (; !unopened_.empty() && streams_.size() < max_streams_; unopened_.pop_front()) {
    open_stream(*unopened_.front(), out);
  }
}

void Http2Driver::open_stream(Slot& slot, std::string& out) {
  const std::uint32_t id = std::exchange(next_id_, next_id_ + 2);
  Stream& stream = streams_[id] = {&slot, slot.request.body};
  const int ending = stream.unsent.empty() ? NGHTTP2_FLAG_END_STREAM : 0;
  write_frame(out, NGHTTP2_HEADERS, NGHTTP2_FLAG_END_HEADERS | ending, id,
              encode_head(slot.request));
  if (!write_body(id, stream, out)) sending_.push_back(id);
}

// A head that encodes the same twice running has stopped changing the table, and always will.
const std::string& Http2Driver::encode_head(const LoadRequest& request) {
  const bool repeats = request.target == last_head_.target && request.method == last_head_.method &&
                       request.headers == last_head_.headers;
  if (repeats && block_is_settled_) return last_block_;
  net::Http2Fields fields;
  fields.add(":method", request.method);
  fields.add(":scheme", scheme_);
  fields.add(":path", request.target);
  fields.add(":authority", authority_);
  fields.add(request.headers);
  std::array<std::uint8_t, max_frame_bytes> buffer;
  const ssize_t length = nghttp2_hd_deflate_hd(deflater_.get(), buffer.data(), buffer.size(),
                                               fields.data(), fields.size());
  if (length < 0) throw std::runtime_error("a request's head does not fit in a frame");
  const std::string_view block = net::as_text(buffer.data(), length);
  block_is_settled_ = repeats && block == last_block_;
  last_block_ = block;
  last_head_.method = request.method;
  last_head_.target = request.target;
  last_head_.headers = request.headers;
  return last_block_;
}

// True once it has all been written.
bool Http2Driver::write_body(std::uint32_t id, Stream& stream, std::string& out) {
  while (!stream.unsent.empty()) {
    const std::int64_t bytes =
        std::min({std::ssize(stream.unsent), max_frame_bytes, connection_window_,
                  stream_window_ + stream.window_change});
    if (bytes <= 0) return false;
    const int ending = bytes == std::ssize(stream.unsent) ? NGHTTP2_FLAG_END_STREAM : 0;
    write_frame(out, NGHTTP2_DATA, ending, id, stream.unsent.substr(0, bytes));
    stream.unsent.remove_prefix(bytes);
    stream.window_change -= bytes;
    connection_window_ -= bytes;
  }
  return true;
}

void Http2Driver::receive(std::string_view bytes) {
  // Only a frame that is cut in two is copied.
  while (!input_.empty() && !bytes.empty()) {
    const std::size_t length =
        input_.size() < frame_header_bytes ? 0 : read_number(input_.substr(0, 3));
    const std::string_view part = bytes.substr(0, frame_header_bytes + length - input_.size());
    input_ += part;
    bytes.remove_prefix(part.size());
    if (take_frames(input_).empty()) input_.clear();
  }
  input_ += take_frames(bytes);
  if (unreturned_bytes_ > our_window_bytes / 2) {
    write_frame(control_, NGHTTP2_WINDOW_UPDATE, 0, 0,
                number_bytes(std::exchange(unreturned_bytes_, 0)));
  }
}

// Returns what is left.
std::string_view Http2Driver::take_frames(std::string_view rest) {
  while (rest.size() >= frame_header_bytes) {
    const std::size_t length = read_number(rest.substr(0, 3));
    if (rest.size() < frame_header_bytes + length) break;
    take({static_cast<std::uint8_t>(rest[3]), static_cast<std::uint8_t>(rest[4]),
          read_number(rest.substr(5, 4)), rest.substr(frame_header_bytes, length)});
    rest.remove_prefix(frame_header_bytes + length);
  }
  return rest;
}

void Http2Driver::take(const Frame& frame) {
  const auto stream = streams_.find(frame.stream);
  const bool is_open = stream != streams_.end();
  switch (frame.type) {
    case NGHTTP2_SETTINGS:
      if (!frame.has(NGHTTP2_FLAG_ACK)) take_settings(frame.payload);
      return;
    case NGHTTP2_PING:
      return write_frame(control_, NGHTTP2_PING, NGHTTP2_FLAG_ACK, 0, frame.payload);
    case NGHTTP2_WINDOW_UPDATE:
      if (frame.stream == 0) connection_window_ += read_number(frame.payload);
      if (is_open) stream->second.window_change += read_number(frame.payload);
      return;
    case NGHTTP2_RST_STREAM:
      if (is_open) throw std::runtime_error("the server reset a request");
      return;
    default:
      break;
  }
  if (frame.type > NGHTTP2_HEADERS || !is_open || frame.has(NGHTTP2_FLAG_PADDED)) {
    throw std::runtime_error(
        fmt::format("the server sent an unexpected frame of type {}", frame.type));
  }
  Slot& slot = *stream->second.slot;
  if (frame.type == NGHTTP2_HEADERS) {
    take_headers(frame, slot.reply);
  } else {
    slot.reply.body += frame.payload;
    unreturned_bytes_ += frame.payload.size();
  }
  if (!frame.has(NGHTTP2_FLAG_END_STREAM)) return;
  streams_.erase(stream);
  on_reply_(slot);
}

void Http2Driver::take_settings(std::string_view payload) {
  for (; payload.size() >= 6; payload.remove_prefix(6)) {
    const std::uint32_t setting = read_number(payload.substr(0, 2));
    const std::uint32_t value = read_number(payload.substr(2, 4));
    if (setting == NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS) max_streams_ = value;
    if (setting == NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE) stream_window_ = value;
  }
  write_frame(control_, NGHTTP2_SETTINGS, NGHTTP2_FLAG_ACK, 0, {});
  greeted_ = true;
}

void Http2Driver::take_headers(const Frame& frame, LoadReply& reply) {
  std::string_view rest = frame.payload;
  for (int flags = 0; (flags & NGHTTP2_HD_INFLATE_FINAL) == 0;) {
    nghttp2_nv field{};
    const ssize_t taken =
        nghttp2_hd_inflate_hd2(inflater_.get(), &field, &flags,
                               reinterpret_cast<const std::uint8_t*>(rest.data()), rest.size(), 1);
    if (taken < 0) throw std::runtime_error("the server's headers cannot be decoded");
    rest.remove_prefix(taken);
    if ((flags & NGHTTP2_HD_INFLATE_EMIT) == 0) continue;
    const std::string_view name = net::as_text(field.name, field.namelen);
    const std::string_view value = net::as_text(field.value, field.valuelen);
    if (name == ":status") reply.status = std::stoi(std::string(value));
    if (name == "grpc-status" || name == "grpc-message") reply.grpc_status += value;
  }
  nghttp2_hd_inflate_end_headers(inflater_.get());
}

}  // namespace keelson::bench
