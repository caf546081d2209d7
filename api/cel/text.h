// api/cel/text.h: the text forms that CEL and schema formats share: UTF-8, times, durations,
// addresses and URLs. Each parser takes the whole text or nothing.
#pragma once

#include <absl/time/time.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace keelson::cel {

[[nodiscard]] bool is_utf8(std::string_view text);
[[nodiscard]] std::size_t count_characters(std::string_view text);
// Where the character with this index starts; the size of `text` for any index past the last.
[[nodiscard]] std::size_t character_offset(std::string_view text, std::size_t index);
void append_character(std::string& text, char32_t character);
// In double quotes, with control characters escaped.
[[nodiscard]] std::string quote(std::string_view text);
// The shortest form that reads back the same, as Go prints it: 0.5, 100000, 1e+21.
[[nodiscard]] std::string format_real(double value);
[[nodiscard]] std::optional<std::string> parse_base64(std::string_view text);

[[nodiscard]] std::optional<absl::Time> parse_timestamp(std::string_view text);  // RFC 3339
[[nodiscard]] std::optional<absl::Time> parse_date(std::string_view text);       // 2006-01-02
[[nodiscard]] std::string format_timestamp(absl::Time time);
// "1h30m", in nanoseconds.
[[nodiscard]] std::optional<std::int64_t> parse_duration(std::string_view text);
// The `duration` format, which also takes "2 days" and "1w".
[[nodiscard]] std::optional<std::int64_t> parse_worded_duration(std::string_view text);
[[nodiscard]] std::string format_duration(std::int64_t nanoseconds);  // "5400s"

// An IP address, or with `prefix_bits` below `bits`, a network.
struct Address {
  std::array<std::uint8_t, 16> bytes = {};
  int bits = 0;  // 32 or 128
  int prefix_bits = 0;

  bool operator==(const Address&) const = default;
};
[[nodiscard]] std::optional<Address> parse_ip(std::string_view text);
[[nodiscard]] std::optional<Address> parse_cidr(std::string_view text);
[[nodiscard]] std::string format_ip(const Address& address);

// The parts point into the parsed text.
struct Url {
  std::string_view scheme;
  std::string_view host;  // with the port
  std::string_view hostname;
  std::string_view port;
  std::string_view path;
  std::string_view query;
};
// An absolute URL or an absolute path. As in Go, a path may hold spaces and other unescaped text.
[[nodiscard]] std::optional<Url> parse_url(std::string_view text);
[[nodiscard]] bool is_uuid(std::string_view text);

}  // namespace keelson::cel
