// api/cel/conversions.cc: int(), string() and the like, and format().
#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <string>
#include <utility>
#include <vector>

#include "api/cel/functions.h"
#include "api/cel/text.h"

namespace keelson::cel {
namespace {

Value unchanged(Run& /*run*/, Args args) { return args[0]; }
Value stringified(Run& run, Args args) { return to_string(run, args[0]); }

template <typename Number, Kind Result>
Value parsed_number(Run& run, Args args) {
  std::string_view text = args[0].text();
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number number{};
  const auto [stop, fault] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (fault == std::errc() && stop == text.data() + text.size()) return {Result, nullptr, number};
  return run.fail(fmt::format("type conversion error from 'string' to '{}'", kind_name(Result)));
}

Value real_to_integer(Run& /*run*/, Args args) {
  const double number = args[0].real();
  const bool fits = number > -0x1p63 && number < 0x1p63;
  return fits ? integer(static_cast<std::int64_t>(number)) : error("integer overflow");
}

Value real_to_natural(Run& /*run*/, Args args) {
  const double number = args[0].real();
  const bool fits = number >= 0 && number < 0x1p64;
  return fits ? natural(static_cast<std::uint64_t>(number)) : error("unsigned integer overflow");
}

Value natural_to_integer(Run& /*run*/, Args args) {
  if (!std::in_range<std::int64_t>(args[0].natural())) return error("integer overflow");
  return integer(static_cast<std::int64_t>(args[0].natural()));
}

Value integer_to_natural(Run& /*run*/, Args args) {
  if (args[0].integer() < 0) return error("unsigned integer overflow");
  return natural(static_cast<std::uint64_t>(args[0].integer()));
}

Value parsed_truth(Run& /*run*/, Args args) {
  for (const char* word : {"1", "t", "T", "true", "True", "TRUE"}) {
    if (args[0].text() == word) return boolean(true);
  }
  for (const char* word : {"0", "f", "F", "false", "False", "FALSE"}) {
    if (args[0].text() == word) return boolean(false);
  }
  return error("type conversion error from 'string' to 'bool'");
}

// As %s shows it. Strings are quoted inside a list or a map.
std::string displayed(Run& run, const Value& value, bool nested) {
  if (value.kind != Kind::list && value.kind != Kind::map) {
    if (nested && value.kind == Kind::real) return fmt::format("{:f}", value.real());
    const std::string_view text = to_string(run, value).text();
    if (!run.charge_text(text.size())) return "";
    return nested && value.kind == Kind::string ? quote(text) : std::string(text);
  }
  std::vector<std::string> parts;
  each_entry(run, value, [&](const Value& key, const Value& item) {
    parts.push_back((value.kind == Kind::map ? displayed(run, key, true) + ':' : "") +
                    displayed(run, item, true));
    return true;
  });
  if (value.kind == Kind::list) return fmt::format("[{}]", fmt::join(parts, ", "));
  std::ranges::sort(parts);
  return fmt::format("{{{}}}", fmt::join(parts, ", "));
}

std::optional<std::string> formatted(Run& run, char verb, int precision, const Value& value) {
  if (verb == 's') return displayed(run, value, false);
  if ((verb == 'f' || verb == 'e') && value.kind == Kind::real) {
    return fmt::format(fmt::runtime(fmt::format("{{:.{}{}}}", precision, verb)), value.real());
  }
  if ((verb == 'x' || verb == 'X') && (value.kind == Kind::string || value.kind == Kind::bytes)) {
    const std::string hex = absl::BytesToHexString(std::string(value.text()));
    return verb == 'X' ? absl::AsciiStrToUpper(hex) : hex;
  }
  if (verb == 'b' && value.kind == Kind::boolean) return value.truth() ? "1" : "0";
  if (std::string_view("dboxX").find(verb) == std::string_view::npos) return std::nullopt;
  const std::string pattern = fmt::format("{{:{}}}", verb);
  if (value.kind == Kind::int64) return fmt::format(fmt::runtime(pattern), value.integer());
  if (value.kind == Kind::uint64) return fmt::format(fmt::runtime(pattern), value.natural());
  return std::nullopt;
}

// Reads what follows a % up to its verb: ".2f".
int take_precision(std::string_view& text) {
  int precision = 6;
  if (!text.starts_with('.')) return precision;
  const auto* stop = std::from_chars(text.data() + 1, text.data() + text.size(), precision).ptr;
  text.remove_prefix(static_cast<std::size_t>(stop - text.data()));
  constexpr int max_precision = 100;
  return std::clamp(precision, 0, max_precision);
}

Value format_text(Run& run, Args args) {
  std::string_view rest = args[0].text();
  std::string text;
  std::size_t used = 0;
  for (auto mark = rest.find('%'); mark != std::string_view::npos; mark = rest.find('%')) {
    text += rest.substr(0, mark);
    rest.remove_prefix(mark + 1);
    const int precision = take_precision(rest);
    if (rest.empty()) return error("unexpected end of string in format");
    const char verb = rest.front();
    rest.remove_prefix(1);
    if (verb == '%') {
      text += verb;
      continue;
    }
    if (used == size_of(args[1])) return run.fail(fmt::format("index {} out of range", used));
    const Value value = item_at(run, args[1], used++);
    const auto part = formatted(run, verb, precision, value);
    if (!part) {
      return run.fail(fmt::format("error during formatting: clause {} cannot format a {}", used,
                                  kind_name(value.kind)));
    }
    if (!run.charge(1 + (part->size() / 10))) return too_costly();
    text += *part;
  }
  return run.keep(text.append(rest));
}

}  // namespace

Value to_string(Run& run, const Value& value) {
  if (value.failed()) return value;
  if (value.kind == Kind::bytes && !is_utf8(value.text())) {
    return error("invalid UTF-8 in bytes, cannot convert to string");
  }
  if (const auto* text = std::get_if<std::string_view>(&value.data)) return borrowed(*text);
  if (value.kind == Kind::real) return run.keep(format_real(value.real()));
  const Json json = to_json(run, value);
  return run.keep(json.is_string() ? json.get<std::string>()
                                   : json.dump(-1, ' ', false, Json::error_handler_t::replace));
}

Definitions conversion_functions() {
  Definitions definitions{
      {"dyn(dyn) dyn", unchanged},
      {"type(dyn) type", [](Run&, Args a) { return borrowed(kind_name(a[0].kind), Kind::type); }},
      {"int(int) int", unchanged},
      {"int(uint) int", natural_to_integer},
      {"int(double) int", real_to_integer},
      {"int(string) int", parsed_number<std::int64_t, Kind::int64>},
      {"int(duration) int", [](Run&, Args a) { return integer(a[0].integer()); }},
      {"int(timestamp) int",
       [](Run&, Args a) { return integer(absl::ToUnixSeconds(a[0].time())); }},
      {"uint(uint) uint", unchanged},
      {"uint(int) uint", integer_to_natural},
      {"uint(double) uint", real_to_natural},
      {"uint(string) uint", parsed_number<std::uint64_t, Kind::uint64>},
      {"double(double) double", unchanged},
      {"double(int) double",
       [](Run&, Args a) { return real(static_cast<double>(a[0].integer())); }},
      {"double(uint) double",
       [](Run&, Args a) { return real(static_cast<double>(a[0].natural())); }},
      {"double(string) double", parsed_number<double, Kind::real>},
      {"bool(bool) bool", unchanged},
      {"bool(string) bool", parsed_truth},
      {"bytes(bytes) bytes", unchanged},
      {"bytes(string) bytes", [](Run&, Args a) { return borrowed(a[0].text(), Kind::bytes); }},
      {"duration(duration) duration", unchanged},
      {"timestamp(timestamp) timestamp", unchanged},
      {"string.format(list<dyn>) string", format_text},
  };
  for (const char* kind : {"string", "int", "uint", "double", "bool", "bytes", "duration",
                           "timestamp", "IP", "CIDR"}) {
    definitions.push_back({fmt::format("string({}) string", kind), stringified});
  }
  return definitions;
}

}  // namespace keelson::cel
