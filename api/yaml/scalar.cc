#include "api/yaml/scalar.h"

#include <absl/algorithm/container.h>
#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include <charconv>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

namespace keelson::yaml {
namespace {

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return absl::c_linear_search(words, text);
}

// Removes a leading sign, and says whether it was a minus.
bool take_minus(std::string_view& text) {
  const bool minus = text.starts_with('-');
  if (minus || text.starts_with('+')) text.remove_prefix(1);
  return minus;
}

int take_base(std::string_view& digits) {
  if (digits.size() < 2 || digits[0] != '0') return 10;
  const char mark = absl::ascii_tolower(static_cast<unsigned char>(digits[1]));
  if (mark != 'x' && mark != 'o' && mark != 'b') return 8;
  digits.remove_prefix(2);
  if (mark == 'x') return 16;
  return mark == 'o' ? 8 : 2;
}

std::optional<nlohmann::json> read_integer(std::string_view text) {
  const bool minus = take_minus(text);
  const int base = take_base(text);
  std::uint64_t magnitude = 0;
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), magnitude, base);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  if (!minus) return nlohmann::json(magnitude);
  if (magnitude > std::uint64_t{1} << 63) return std::nullopt;
  return nlohmann::json(static_cast<std::int64_t>(~magnitude + 1));
}

std::optional<nlohmann::json> read_real(std::string_view text) {
  const bool minus = take_minus(text);
  if (is_one_of(text, {".inf", ".Inf", ".INF"})) return std::numeric_limits<double>::infinity();
  if (text.empty() || text.find_first_not_of("0123456789.eE+-") != std::string_view::npos ||
      text[0] == '-' || text[0] == '+') {
    return std::nullopt;
  }
  double number = 0;
  if (!absl::SimpleAtod(std::string(text), &number) || !std::isfinite(number)) return std::nullopt;
  if (minus) number = -number;
  return whole_if_possible(number);
}

}  // namespace

nlohmann::json whole_if_possible(double number) {
  if (std::trunc(number) != number || std::abs(number) >= 0x1p63) return number;
  return static_cast<std::int64_t>(number);
}

nlohmann::json resolve_plain(std::string_view text) {
  if (is_one_of(text, {"", "~", "null", "Null", "NULL"})) return nullptr;
  if (is_one_of(text, {"y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"})) {
    return true;
  }
  if (is_one_of(text,
                {"n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"})) {
    return false;
  }
  if (is_one_of(text, {".nan", ".NaN", ".NAN"})) return std::numeric_limits<double>::quiet_NaN();
  if (std::string_view("0123456789+-.").find(text[0]) == std::string_view::npos) return text;

  if (text.starts_with("._")) return text;
  std::string digits(text);
  std::erase(digits, '_');
  if (auto integer = read_integer(digits)) return *std::move(integer);
  if (auto real = read_real(digits)) return *std::move(real);
  return text;
}

}  // namespace keelson::yaml
