#include "api/net/http2_session.h"

#include <vector>

#include "api/net/connection.h"

namespace keelson::net {
namespace {

constexpr std::uint32_t stream_window_bytes = 1U << 20U;
constexpr std::int32_t connection_window_bytes = 1 << 24;
// Each cancelled call is a reset, and a client that shuts down cancels all its watches at once.
constexpr std::uint64_t resets_in_a_burst = 200'000;
constexpr std::uint64_t resets_per_second = 20'000;

std::uint8_t* as_nghttp2_bytes(std::string_view text) {
  return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
}

tl::unexpected<Error> http2_failure(ssize_t error) {
  return fail(Code::unavailable, "HTTP/2 failed: {}", nghttp2_strerror(static_cast<int>(error)));
}

}  // namespace

void Http2Fields::add(std::string_view name, std::string_view value) {
  fields_.push_back({as_nghttp2_bytes(name), as_nghttp2_bytes(value), name.size(), value.size(),
                     NGHTTP2_NV_FLAG_NONE});
}

void Http2Fields::add(const Headers& headers) {
  headers.for_each([this](std::string_view name, std::string_view value) {
    if (name != "connection" && name != "keep-alive" && name != "transfer-encoding" &&
        name != "upgrade" && name != "content-length") {
      add(name, value);
    }
  });
}

Http2Session::Http2Session(Role role, void* owner, SetCallbacks set_callbacks,
                           std::initializer_list<nghttp2_settings_entry> settings)
    : session_(nullptr, nghttp2_session_del) {
  nghttp2_session_callbacks* callbacks = nullptr;
  nghttp2_option* options = nullptr;
  invariant(nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0,
            "there is memory for an HTTP/2 session");
  set_callbacks(callbacks);
  nghttp2_option_set_no_auto_window_update(options, 1);
  nghttp2_option_set_no_closed_streams(options, 1);
  nghttp2_option_set_stream_reset_rate_limit(options, resets_in_a_burst, resets_per_second);
  nghttp2_session* session = nullptr;
  const auto create =
      role == Role::server ? nghttp2_session_server_new2 : nghttp2_session_client_new2;
  invariant(create(&session, callbacks, owner, options) == 0,
            "there is memory for an HTTP/2 session");
  session_.reset(session);
  nghttp2_option_del(options);
  nghttp2_session_callbacks_del(callbacks);

  std::vector<nghttp2_settings_entry> entries(settings);
  entries.push_back({NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, stream_window_bytes});
  entries.push_back({NGHTTP2_SETTINGS_NO_RFC7540_PRIORITIES, 1});
  nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, entries.data(), entries.size());
  nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0, connection_window_bytes);
}

Result<> Http2Session::receive(std::string_view bytes) {
  const ssize_t taken = nghttp2_session_mem_recv(get(), as_nghttp2_bytes(bytes), bytes.size());
  if (taken < 0) return http2_failure(taken);
  return {};
}

Result<> Http2Session::produce(std::string& out) {
  while (out.size() < write_bytes) {
    const std::uint8_t* frame = nullptr;
    const ssize_t length = nghttp2_session_mem_send(get(), &frame);
    if (length < 0) return http2_failure(length);
    if (length == 0) break;
    out += as_text(frame, length);
  }
  return {};
}

void Http2Session::consume(std::int32_t stream, std::size_t bytes) {
  nghttp2_session_consume_stream(get(), stream, bytes);
}

void Http2Session::reset(std::int32_t stream, std::uint32_t error_code) {
  nghttp2_submit_rst_stream(get(), NGHTTP2_FLAG_NONE, stream, error_code);
}

bool Http2Session::over() const {
  return nghttp2_session_want_read(get()) == 0 && nghttp2_session_want_write(get()) == 0;
}

}  // namespace keelson::net
