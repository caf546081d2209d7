#include "api/net/grpc_framing.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

namespace keelson::net {
namespace {

struct TimeoutUnit {
  char letter;
  Duration length;
};

constexpr std::array<TimeoutUnit, 6> timeout_units{{{'n', std::chrono::nanoseconds(1)},
                                                    {'u', std::chrono::microseconds(1)},
                                                    {'m', std::chrono::milliseconds(1)},
                                                    {'S', std::chrono::seconds(1)},
                                                    {'M', std::chrono::minutes(1)},
                                                    {'H', std::chrono::hours(1)}}};
constexpr std::size_t max_timeout_digits = 8;
constexpr std::int64_t max_timeout_count = 99'999'999;
// A message may quote the request, and clients refuse large headers.
constexpr std::size_t max_status_message_bytes = 2048;

std::optional<std::uint32_t> parse_digits(std::string_view text) {
  std::uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

void append_grpc_prefix(std::string& out, std::size_t length) {
  const std::array<char, grpc_prefix_bytes> prefix{
      0, static_cast<char>(length >> 24U), static_cast<char>(length >> 16U),
      static_cast<char>(length >> 8U), static_cast<char>(length)};
  out.append(prefix.data(), prefix.size());
}

void move_front(std::string_view& from, std::string& to, std::size_t wanted_size) {
  const std::string_view taken = from.substr(0, wanted_size - std::min(wanted_size, to.size()));
  to += taken;
  from.remove_prefix(taken.size());
}

}  // namespace

void GrpcWriter::write(std::string_view message) {
  append_grpc_prefix(out_, message.size());
  out_ += message;
}

char* GrpcWriter::allocate(std::size_t bytes) {
  append_grpc_prefix(out_, bytes);
  out_.resize(out_.size() + bytes);
  return out_.data() + out_.size() - bytes;
}

std::string frame_message(std::string_view message) {
  std::string framed;
  framed.reserve(grpc_prefix_bytes + message.size());
  GrpcWriter(framed).write(message);
  return framed;
}

std::optional<std::string_view> GrpcDecoder::next(std::string_view& input) {
  if (std::exchange(partial_returned_, false)) std::string().swap(partial_);
  if (!status_.ok()) return std::nullopt;
  if (partial_.empty() && input.size() >= grpc_prefix_bytes) {
    const auto length = read_prefix(input);
    if (!length) return std::nullopt;
    if (input.size() - grpc_prefix_bytes >= *length) {
      const std::string_view message = input.substr(grpc_prefix_bytes, *length);
      input.remove_prefix(grpc_prefix_bytes + *length);
      return message;
    }
  }
  move_front(input, partial_, grpc_prefix_bytes);
  if (partial_.size() < grpc_prefix_bytes) return std::nullopt;
  const auto length = read_prefix(partial_);
  if (!length) return std::nullopt;
  move_front(input, partial_, grpc_prefix_bytes + *length);
  if (partial_.size() < grpc_prefix_bytes + *length) return std::nullopt;
  partial_returned_ = true;
  return std::string_view(partial_).substr(grpc_prefix_bytes);
}

void GrpcDecoder::finish() {
  if (status_.ok() && !partial_.empty() && !partial_returned_) {
    status_ = {GrpcCode::internal, "grpc: the stream ended in the middle of a message"};
  }
}

std::optional<std::size_t> GrpcDecoder::read_prefix(std::string_view prefix) {
  std::size_t length = 0;
  for (const char byte : prefix.substr(1, 4))
    length = length << 8U | static_cast<unsigned char>(byte);
  if (length > max_message_bytes_) {
    // Clients of etcd look for grpc-go's words.
    status_ = {GrpcCode::resource_exhausted,
               fmt::format("grpc: received message larger than max ({} vs. {})", length,
                           max_message_bytes_)};
  } else if (prefix[0] != 0) {
    status_ = {GrpcCode::internal, "grpc: a message is marked as compressed, with no encoding"};
  }
  return status_.ok() ? std::optional(length) : std::nullopt;
}

std::optional<Duration> parse_grpc_timeout(std::string_view text) {
  if (text.size() < 2 || text.size() > max_timeout_digits + 1) return std::nullopt;
  const auto count = parse_digits(text.substr(0, text.size() - 1));
  const auto* unit = std::ranges::find(timeout_units, text.back(), &TimeoutUnit::letter);
  if (!count || unit == timeout_units.end()) return std::nullopt;
  return *count > Duration::max() / unit->length ? Duration::max() : *count * unit->length;
}

std::string format_grpc_timeout(Duration timeout) {
  timeout = std::max(timeout, Duration::zero());
  // Every duration fits in hours.
  const auto* unit = std::ranges::find_if(timeout_units, [timeout](const TimeoutUnit& candidate) {
    return timeout / candidate.length < max_timeout_count;
  });
  const bool round_up = timeout % unit->length != Duration::zero();
  return std::to_string(timeout / unit->length + (round_up ? 1 : 0)) + unit->letter;
}

void add_grpc_status(Headers& fields, const GrpcStatus& status) {
  fields.add("grpc-status", std::to_string(static_cast<int>(status.code)));
  if (status.message.empty()) return;
  const std::string_view text =
      std::string_view(status.message).substr(0, max_status_message_bytes);
  std::string encoded;
  for (std::size_t i = 0; i < text.size(); ++i) {
    // HTTP/2 allows no space at either end of a value.
    const bool inner_space = text[i] == ' ' && i > 0 && i + 1 < text.size();
    const bool plain = inner_space || (text[i] > ' ' && text[i] < '~' && text[i] != '%');
    encoded += plain ? std::string(1, text[i]) : percent_encode(text.substr(i, 1));
  }
  fields.add("grpc-message", encoded);
}

std::optional<GrpcStatus> find_grpc_status(const Headers& fields) {
  const auto number = parse_digits(fields.get("grpc-status"));
  if (!number) return std::nullopt;
  const bool known = *number <= static_cast<std::uint32_t>(GrpcCode::unauthenticated);
  return GrpcStatus{known ? static_cast<GrpcCode>(*number) : GrpcCode::unknown,
                    percent_decode(fields.get("grpc-message"))};
}

}  // namespace keelson::net
