// api/schema/formats.cc: the string formats that Kubernetes checks. It ignores any other.
#include <absl/strings/ascii.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <map>
#include <string>

#include "api/cel/piece.h"
#include "api/cel/text.h"
#include "api/schema/checks.h"

namespace keelson::schema {
namespace {

template <std::size_t Size>
struct PatternText {
  // NOLINTNEXTLINE(*-explicit-*,*-avoid-c-arrays): lets a string literal be a template argument.
  constexpr PatternText(const char (&literal)[Size]) { std::copy_n(literal, Size, text.begin()); }
  std::array<char, Size> text{};
};

template <PatternText Pattern>
bool matches_whole(std::string_view text) {
  static const RE2 pattern(Pattern.text.data());
  return RE2::FullMatch(cel::piece(text), pattern);
}

template <auto Parse>
bool parses(std::string_view text) {
  return Parse(text).has_value();
}

template <char Version, bool HasVariant>
bool is_uuid_of(std::string_view text) {
  if (!cel::is_uuid(text)) return false;
  std::string digits(text);
  std::erase(digits, '-');
  return digits[12] == Version &&
         (!HasVariant || std::string_view("89abAB").find(digits[16]) != std::string_view::npos);
}

// Go's older parser, which Kubernetes keeps for these formats, allows leading zeros.
std::string without_leading_zeros(std::string_view text) {
  static const RE2 zeros(R"((^|[./])0+(\d))");
  std::string plain(text);
  RE2::GlobalReplace(&plain, zeros, R"(\1\2)");
  return plain;
}

bool is_ipv4(std::string_view text) {
  return text.find('.') != std::string_view::npos && cel::parse_ip(without_leading_zeros(text));
}

bool is_ipv6(std::string_view text) {
  return text.find(':') != std::string_view::npos && cel::parse_ip(text);
}

bool is_cidr(std::string_view text) {
  return cel::parse_cidr(without_leading_zeros(text)).has_value();
}

bool is_hostname(std::string_view text) {
  constexpr std::size_t max_bytes = 255;
  // One word, with a dash only in second place; or dotted words that end in letters.
  return text.size() <= max_bytes &&
         matches_whole<R"([0-9\pS\pL]-?[0-9\pS\pL]*|)"
                       R"((?:[0-9\pS\pL](?:[-0-9\pS\pL]*[0-9\pS\pL])?\.)+\pL\pL+)">(text) &&
         matches_whole<R"([^.]{1,63}(?:\.[^.]{1,63})*)">(text);
}

bool is_email(std::string_view text) {
  if (const auto open = text.rfind('<'); open != std::string_view::npos && text.ends_with('>')) {
    text = text.substr(open + 1, text.size() - open - 2);
  }
  return matches_whole<
      R"( *(?:[^\0- ()<>\[\]:;@\\,".]+(?:\.[^\0- ()<>\[\]:;@\\,".]+)*|"[^"]+"))"
      R"(@(?:[^\0- ()<>\[\]:;@\\,".]+(?:\.[^\0- ()<>\[\]:;@\\,".]+)*|\[[^\]]+\]) *)">(text);
}

bool is_mac(std::string_view text) {
  constexpr std::array<std::size_t, 3> digit_counts{12, 16, 40};
  const auto digits = static_cast<std::size_t>(std::ranges::count_if(text, absl::ascii_isxdigit));
  return std::ranges::find(digit_counts, digits) != digit_counts.end() &&
         matches_whole<
             "[[:xdigit:]]{2}(?:(?::[[:xdigit:]]{2})+|(?:-[[:xdigit:]]{2})+)|"
             R"([[:xdigit:]]{4}(?:\.[[:xdigit:]]{4})+)">(text);
}

std::string without_separators(std::string_view text) {
  std::string digits(text);
  std::erase_if(digits, [](char c) { return c == '-' || absl::ascii_isspace(c); });
  return digits;
}

bool is_isbn10(std::string_view text) {
  const std::string digits = without_separators(text);
  if (!matches_whole<R"(\d{9}[\dX])">(digits)) return false;
  int sum = 0;
  int weight = 0;
  for (const char digit : digits) sum += ++weight * (digit == 'X' ? 10 : digit - '0');
  return sum % 11 == 0;
}

bool is_isbn13(std::string_view text) {
  const std::string digits = without_separators(text);
  if (!matches_whole<R"(\d{13})">(digits)) return false;
  int sum = 0;
  for (std::size_t i = 0; i < digits.size(); ++i) sum += (i % 2 == 0 ? 1 : 3) * (digits[i] - '0');
  return sum % 10 == 0;
}

bool is_isbn(std::string_view text) { return is_isbn10(text) || is_isbn13(text); }

bool is_credit_card(std::string_view text) {
  std::string digits(text);
  std::erase_if(digits, [](char c) { return !absl::ascii_isdigit(c); });
  if (!matches_whole<R"(4\d{12}(?:\d{3})?|5[1-5]\d{14}|6(?:011|5\d\d)\d{12}|3[47]\d{13}|)"
                     R"(3(?:0[0-5]|[68]\d)\d{11}|(?:2131|1800|35\d{3})\d{11})">(digits)) {
    return false;
  }
  int luhn_sum = 0;
  for (std::size_t i = 0; i < digits.size(); ++i) {
    const int term = (digits[digits.size() - 1 - i] - '0') * (i % 2 == 0 ? 1 : 2);
    luhn_sum += (term / 10) + (term % 10);
  }
  return luhn_sum % 10 == 0;
}

}  // namespace

FormatTest find_format(std::string_view name) {
  static const std::map<std::string, FormatTest> formats{
      {"bsonobjectid", matches_whole<"[[:xdigit:]]{24}">},
      {"byte", parses<cel::parse_base64>},
      {"cidr", is_cidr},
      {"creditcard", is_credit_card},
      {"date", parses<cel::parse_date>},
      {"datetime", parses<cel::parse_timestamp>},
      {"duration", parses<cel::parse_worded_duration>},
      {"email", is_email},
      {"hexcolor", matches_whole<"#?(?:[[:xdigit:]]{3}){1,2}">},
      {"hostname", is_hostname},
      {"ipv4", is_ipv4},
      {"ipv6", is_ipv6},
      {"isbn", is_isbn},
      {"isbn10", is_isbn10},
      {"isbn13", is_isbn13},
      {"mac", is_mac},
      {"rgbcolor", matches_whole<R"(rgb\((?:\s*(?:[1-9]?\d|1\d\d|2[0-4]\d|25[0-5])\s*,){2})"
                                 R"(\s*(?:[1-9]?\d|1\d\d|2[0-4]\d|25[0-5])\s*\))">},
      {"ssn", matches_whole<R"(\d{3}[- ]\d{2}[- ]\d{4})">},
      {"uri", parses<cel::parse_url>},
      {"uuid", cel::is_uuid},
      {"uuid3", is_uuid_of<'3', false>},
      {"uuid4", is_uuid_of<'4', true>},
      {"uuid5", is_uuid_of<'5', true>},
  };
  std::string key(name);
  std::erase(key, '-');
  const auto found = formats.find(key);
  return found == formats.end() ? nullptr : found->second;
}

}  // namespace keelson::schema
