// api/net/http2_session.h (internal): what the server and the client share in using nghttp2.
#pragma once

#include <absl/container/inlined_vector.h>
#include <nghttp2/nghttp2.h>

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>

#include "api/net/message.h"
#include "store/result.h"

namespace keelson::net {

// Makes a member function that takes an nghttp2 callback's middle arguments into that callback.
template <auto Method>
struct Http2Callback;
template <typename Self, typename Returned, typename... Args, Returned (Self::*Method)(Args...)>
struct Http2Callback<Method> {
  static Returned call(nghttp2_session* /*session*/, Args... args, void* self) {
    return (static_cast<Self*>(self)->*Method)(args...);
  }
};

// Fields as nghttp2 takes them. It points into what it was given.
class Http2Fields {
 public:
  void add(std::string_view name, std::string_view value);
  // Leaves out those that only HTTP/1.1 has.
  void add(const Headers& headers);
  [[nodiscard]] const nghttp2_nv* data() const { return fields_.data(); }
  [[nodiscard]] std::size_t size() const { return fields_.size(); }

 private:
  absl::InlinedVector<nghttp2_nv, 12> fields_;
};

// A session whose owner gives back each stream's window itself, with `consume`. The connection's
// window is given back at once, so a stream that is not being read holds up no other.
class Http2Session {
 public:
  enum class Role : std::uint8_t { client, server };
  using SetCallbacks = void (*)(nghttp2_session_callbacks*);

  Http2Session(Role role, void* owner, SetCallbacks set_callbacks,
               std::initializer_list<nghttp2_settings_entry> settings);

  [[nodiscard]] nghttp2_session* get() const { return session_.get(); }
  [[nodiscard]] Result<> receive(std::string_view bytes);
  // Appends frames, up to about `write_bytes`.
  [[nodiscard]] Result<> produce(std::string& out);
  void consume(std::int32_t stream, std::size_t bytes);
  void reset(std::int32_t stream, std::uint32_t error_code);
  // Nothing more will be sent or received.
  [[nodiscard]] bool over() const;

 private:
  std::unique_ptr<nghttp2_session, decltype(&nghttp2_session_del)> session_;
};

[[nodiscard]] inline std::string_view as_text(const std::uint8_t* bytes, std::size_t length) {
  return {reinterpret_cast<const char*>(bytes), length};
}

}  // namespace keelson::net
