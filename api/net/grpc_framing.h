// api/net/grpc_framing.h: gRPC's wire formats, with no socket in sight.
//
// A message is a flag byte, a four-byte length and that many bytes, split anywhere across frames.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "api/net/grpc_status.h"
#include "api/net/loop.h"
#include "api/net/message.h"

namespace keelson::net {

inline constexpr std::size_t grpc_prefix_bytes = 5;

// Appends framed messages to a buffer.
class GrpcWriter {
 public:
  explicit GrpcWriter(std::string& out) : out_(out) {}

  void write(std::string_view message);
  // Frames a message of `bytes` and returns where to encode it, which saves a copy. The place is
  // good until the next call.
  [[nodiscard]] char* allocate(std::size_t bytes);
  // For any protobuf message.
  template <typename Message>
  void write_proto(const Message& message) {
    char* place = allocate(message.ByteSizeLong());
    message.SerializeWithCachedSizesToArray(reinterpret_cast<std::uint8_t*>(place));
  }
  [[nodiscard]] std::size_t size() const { return out_.size(); }

 private:
  std::string& out_;
};

[[nodiscard]] std::string frame_message(std::string_view message);

// Cuts a stream of bytes into messages. Memory follows the bytes received, not the length claimed.
class GrpcDecoder {
 public:
  explicit GrpcDecoder(std::size_t max_message_bytes) : max_message_bytes_(max_message_bytes) {}

  // Takes bytes off the front of `input` until a message is whole, and returns it. The message lies
  // in `input`'s memory or the decoder's, until the next call. Nothing means that `input` is used
  // up, or that `status` has turned bad, which is final.
  [[nodiscard]] std::optional<std::string_view> next(std::string_view& input);
  // Says that no more input will come. In the middle of a message, `status` turns bad.
  void finish();

  [[nodiscard]] const GrpcStatus& status() const { return status_; }
  [[nodiscard]] std::size_t held_bytes() const { return partial_.size(); }

 private:
  [[nodiscard]] std::optional<std::size_t> read_prefix(std::string_view prefix);

  std::size_t max_message_bytes_;
  std::string partial_;  // The start of a message, with its prefix.
  bool partial_returned_ = false;
  GrpcStatus status_;
};

// The grpc-timeout header. Nothing means that the text is malformed.
[[nodiscard]] std::optional<Duration> parse_grpc_timeout(std::string_view text);
[[nodiscard]] std::string format_grpc_timeout(Duration timeout);

// The grpc-status and grpc-message fields.
void add_grpc_status(Headers& fields, const GrpcStatus& status);
[[nodiscard]] std::optional<GrpcStatus> find_grpc_status(const Headers& fields);

}  // namespace keelson::net
