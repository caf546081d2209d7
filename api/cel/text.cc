#include "api/cel/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <absl/time/civil_time.h>
#include <arpa/inet.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "api/cel/piece.h"

namespace keelson::cel {
namespace {

bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80; }

// The length of the well-formed character that starts `text`, or 0.
std::size_t character_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const std::size_t length = 2U + (lead >= 0xE0 ? 1U : 0U) + (lead >= 0xF0 ? 1U : 0U);
  if (text.size() < length) return 0;
  if (!std::ranges::all_of(text.substr(1, length - 1), continues_character)) return 0;
  const auto second = static_cast<unsigned char>(text[1]);
  const bool overlong = (lead == 0xE0 && second < 0xA0) || (lead == 0xF0 && second < 0x90);
  const bool no_character = (lead == 0xED && second >= 0xA0) || (lead == 0xF4 && second >= 0x90);
  return overlong || no_character ? 0 : length;
}

bool all_digits(std::string_view text) { return std::ranges::all_of(text, absl::ascii_isdigit); }

// Whether `text` looks like `shape`, in which 0 stands for any digit.
bool has_shape(std::string_view text, std::string_view shape) {
  return std::ranges::equal(text, shape, [](char found, char wanted) {
    return wanted == '0' ? absl::ascii_isdigit(found) : absl::ascii_toupper(found) == wanted;
  });
}

int two_digits(std::string_view text, std::size_t at) {
  return ((text[at] - '0') * 10) + (text[at + 1] - '0');
}

std::optional<absl::Duration> parse_zone_offset(std::string_view text) {
  if (has_shape(text, "Z")) return absl::ZeroDuration();
  if (!has_shape(text, "+00:00") && !has_shape(text, "-00:00")) return std::nullopt;
  const auto offset = absl::Hours(two_digits(text, 1)) + absl::Minutes(two_digits(text, 4));
  return text[0] == '-' ? -offset : offset;
}

std::optional<absl::Duration> worded_unit(const std::string& word) {
  struct Unit {
    std::string_view abbreviation;
    std::string_view stem;
    absl::Duration length;
  };
  static constexpr std::array<Unit, 11> units{{{"ns", "nano", absl::Nanoseconds(1)},
                                               {"us", "micro", absl::Microseconds(1)},
                                               {"µs", "micro", absl::Microseconds(1)},
                                               {"ms", "milli", absl::Milliseconds(1)},
                                               {"s", "sec", absl::Seconds(1)},
                                               {"m", "min", absl::Minutes(1)},
                                               {"h", "hour", absl::Hours(1)},
                                               {"hr", "hour", absl::Hours(1)},
                                               {"d", "day", absl::Hours(24)},
                                               {"w", "week", absl::Hours(168)},
                                               {"wk", "week", absl::Hours(168)}}};
  for (const Unit& unit : units) {
    if (word == unit.abbreviation || word.starts_with(unit.stem)) return unit.length;
  }
  return std::nullopt;
}

std::optional<std::int64_t> to_nanoseconds(absl::Duration duration) {
  const auto longest = absl::Nanoseconds(std::numeric_limits<std::int64_t>::max());
  if (absl::AbsDuration(duration) > longest) return std::nullopt;
  return absl::ToInt64Nanoseconds(duration);
}

bool has_good_escapes(std::string_view text) {
  for (auto at = text.find('%'); at != std::string_view::npos; at = text.find('%', at + 1)) {
    if (at + 2 >= text.size() || !absl::ascii_isxdigit(text[at + 1]) ||
        !absl::ascii_isxdigit(text[at + 2])) {
      return false;
    }
  }
  return true;
}

bool read_authority(std::string_view authority, Url& url) {
  url.host = authority.substr(authority.rfind('@') + 1);
  if (authority.find_first_of(" \\^`{|}") != std::string_view::npos) return false;
  url.hostname = url.host;
  if (const auto colon = url.host.rfind(':');
      colon != std::string_view::npos && !url.host.ends_with(']')) {
    url.hostname = url.host.substr(0, colon);
    url.port = url.host.substr(colon + 1);
  }
  if (url.hostname.starts_with('[')) {
    if (!url.hostname.ends_with(']')) return false;
    url.hostname = url.hostname.substr(1, url.hostname.size() - 2);
  }
  return all_digits(url.port) && has_good_escapes(authority);
}

}  // namespace

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const std::size_t length = character_length(text);
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

std::size_t count_characters(std::string_view text) {
  return text.size() - static_cast<std::size_t>(std::ranges::count_if(text, continues_character));
}

std::size_t character_offset(std::string_view text, std::size_t index) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (!continues_character(text[at]) && index-- == 0) return at;
  }
  return text.size();
}

void append_character(std::string& text, char32_t character) {
  static constexpr std::array<char32_t, 3> firsts{0x80, 0x800, 0x10000};
  static constexpr std::array<char32_t, 4> leads{0, 0xC0, 0xE0, 0xF0};
  auto more =
      static_cast<std::size_t>(std::ranges::upper_bound(firsts, character) - firsts.begin());
  text += static_cast<char>(leads.at(more) | (character >> (6 * more)));
  while (more-- > 0) text += static_cast<char>(0x80U | ((character >> (6 * more)) & 0x3FU));
}

std::string quote(std::string_view text) {
  static constexpr std::string_view special = "\a\b\f\n\r\t\v\\\"";
  static constexpr std::string_view letters = "abfnrtv\\\"";
  std::string quoted = "\"";
  for (const char c : text) {
    if (const auto at = special.find(c); at != std::string_view::npos) {
      quoted += {'\\', letters[at]};
    } else if (absl::ascii_iscntrl(c)) {
      quoted += fmt::format("\\x{:02x}", static_cast<int>(c));
    } else {
      quoted += c;
    }
  }
  return quoted + '"';
}

std::string format_real(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "+Inf" : "-Inf";
  std::string shortest = fmt::format("{}", value);
  if (std::abs(value) < 1e6 || shortest.find('e') != std::string::npos) return shortest;
  // Go turns to exponents at a million, and fmt only at 1e16.
  std::erase_if(shortest, [](char c) { return !absl::ascii_isdigit(c); });
  return fmt::format("{:.{}e}", value, shortest.find_last_not_of('0'));
}

std::optional<std::string> parse_base64(std::string_view text) {
  std::string bytes;
  const bool plain = text.size() % 4 == 0 && std::ranges::none_of(text, [](char c) {
                       return absl::ascii_isspace(c) || c == '.';
                     });
  if (!plain || !absl::Base64Unescape({text.data(), text.size()}, &bytes)) return std::nullopt;
  return bytes;
}

std::optional<absl::Time> parse_date(std::string_view text) {
  if (!has_shape(text, "0000-00-00")) return std::nullopt;
  const int month = two_digits(text, 5);
  const int day = two_digits(text, 8);
  const absl::CivilDay date((two_digits(text, 0) * 100) + two_digits(text, 2), month, day);
  if (date.month() != month || date.day() != day) return std::nullopt;
  return absl::UnixEpoch() + (absl::Hours(24) * (date - absl::CivilDay(1970)));
}

std::optional<absl::Time> parse_timestamp(std::string_view text) {
  if (!has_shape(text.substr(0, 19), "0000-00-00T00:00:00")) return std::nullopt;
  const auto date = parse_date(text.substr(0, 10));
  const int hour = two_digits(text, 11);
  const int minute = two_digits(text, 14);
  const int second = two_digits(text, 17);
  if (!date || hour > 23 || minute > 59 || second > 59) return std::nullopt;
  text.remove_prefix(19);
  std::int64_t nanoseconds = 0;
  if (has_shape(text.substr(0, 2), ".0")) {
    text.remove_prefix(1);
    for (std::int64_t unit = 100'000'000; has_shape(text.substr(0, 1), "0"); unit /= 10) {
      nanoseconds += (text[0] - '0') * unit;
      text.remove_prefix(1);
    }
  }
  const auto offset = parse_zone_offset(text);
  if (!offset) return std::nullopt;
  return *date + absl::Hours(hour) + absl::Minutes(minute) + absl::Seconds(second) +
         absl::Nanoseconds(nanoseconds) - *offset;
}

std::string format_timestamp(absl::Time time) {
  return absl::FormatTime("%E4Y-%m-%dT%H:%M:%E*SZ", time, absl::UTCTimeZone());
}

std::optional<std::int64_t> parse_duration(std::string_view text) {
  std::string ascii(text);
  static const RE2 micro("[µμ]");
  if (!std::ranges::all_of(text, absl::ascii_isascii)) RE2::GlobalReplace(&ascii, micro, "u");
  absl::Duration duration;
  if (!absl::ParseDuration(ascii, &duration)) return std::nullopt;
  return to_nanoseconds(duration);
}

std::optional<std::int64_t> parse_worded_duration(std::string_view text) {
  if (const auto plain = parse_duration(text)) return plain;
  static const RE2 term(R"((\d+)\s*([A-Za-zµ]+))");
  re2::StringPiece rest = piece(text);
  std::optional<absl::Duration> total;
  std::int64_t count = 0;
  std::string word;
  while (RE2::FindAndConsume(&rest, term, &count, &word)) {
    if (const auto unit = worded_unit(absl::AsciiStrToLower(word))) {
      total = total.value_or(absl::ZeroDuration()) + (*unit * count);
    }
  }
  return total ? to_nanoseconds(*total) : std::nullopt;
}

std::string format_duration(std::int64_t nanoseconds) {
  constexpr std::int64_t second = 1'000'000'000;
  std::string text = fmt::format("{}{}.{:09}", nanoseconds < 0 ? "-" : "",
                                 std::abs(nanoseconds / second), std::abs(nanoseconds % second));
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text + 's';
}

std::optional<Address> parse_ip(std::string_view text) {
  if (text.size() >= INET6_ADDRSTRLEN || text.find('\0') != std::string_view::npos) {
    return std::nullopt;
  }
  const bool v6 = text.find(':') != std::string_view::npos;
  Address address{.bits = v6 ? 128 : 32, .prefix_bits = v6 ? 128 : 32};
  if (inet_pton(v6 ? AF_INET6 : AF_INET, std::string(text).c_str(), address.bytes.data()) != 1) {
    return std::nullopt;
  }
  return address;
}

std::optional<Address> parse_cidr(std::string_view text) {
  const auto slash = text.rfind('/');
  if (slash == std::string_view::npos) return std::nullopt;
  auto address = parse_ip(text.substr(0, slash));
  const std::string bits(text.substr(slash + 1));
  if (!address || !all_digits(bits) || (bits.size() > 1 && bits[0] == '0') ||
      !absl::SimpleAtoi(bits, &address->prefix_bits) || address->prefix_bits > address->bits) {
    return std::nullopt;
  }
  return address;
}

std::string format_ip(const Address& address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(address.bits == 32 ? AF_INET : AF_INET6, address.bytes.data(), text.data(),
            text.size());
  return text.data();
}

std::optional<Url> parse_url(std::string_view text) {
  if (text.empty() || std::ranges::any_of(text, absl::ascii_iscntrl)) return std::nullopt;
  Url url;
  text = text.substr(0, text.find('#'));
  if (const auto mark = text.find('?'); mark != std::string_view::npos) {
    url.query = text.substr(mark + 1);
    text = text.substr(0, mark);
  }
  if (!text.starts_with('/')) {
    url.scheme = text.substr(0, text.find(':'));
    const bool named = !url.scheme.empty() && absl::ascii_isalpha(url.scheme[0]) &&
                       std::ranges::all_of(url.scheme, [](char c) {
                         return absl::ascii_isalnum(c) || c == '+' || c == '-' || c == '.';
                       });
    if (!named || url.scheme.size() == text.size()) return std::nullopt;
    text.remove_prefix(url.scheme.size() + 1);
    if (!text.starts_with('/')) return url;  // opaque, as in "mailto:a@example.com"
    if (text.starts_with("//")) {
      const auto end = std::min(text.find('/', 2), text.size());
      if (!read_authority(text.substr(2, end - 2), url)) return std::nullopt;
      text.remove_prefix(end);
    }
  }
  url.path = text;
  return has_good_escapes(url.path) ? std::optional(url) : std::nullopt;
}

bool is_uuid(std::string_view text) {
  static const RE2 uuid("(?i)[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}");
  return RE2::FullMatch(piece(text), uuid);
}

}  // namespace keelson::cel
