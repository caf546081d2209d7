// Writes JSON values as YAML. A string goes bare only if no YAML reader could take it otherwise.
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "api/yaml/scalar.h"
#include "api/yaml/yaml.h"

namespace keelson::yaml {
namespace {

// YAML allows no longer key before a colon.
constexpr std::size_t max_simple_key_bytes = 1000;

// What JSON leaves bare, and YAML forbids or takes for a line break.
const std::vector<std::pair<std::string, std::string>>& extra_escapes() {
  static const auto escapes = [] {
    std::vector<std::pair<std::string, std::string>> all;
    for (const std::string code : {"007f", "2028", "2029", "feff", "fffe", "ffff"}) {
      all.emplace_back(Json::parse("\"\\u" + code + '"'), "\\u" + code);
    }
    for (int code = 0x80; code <= 0x9f; ++code) {
      all.emplace_back(std::string{'\xC2', static_cast<char>(code)},
                       fmt::format("\\u{:04x}", code));
    }
    return all;
  }();
  return escapes;
}

bool is_ascii_text(std::string_view text) { return std::ranges::all_of(text, absl::ascii_isprint); }

std::string in_quotes(const std::string& text) {
  std::string json = Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
  if (!is_ascii_text(json)) absl::StrReplaceAll(extra_escapes(), &json);
  return json;
}

bool can_go_bare(const std::string& text) {
  if (text.empty() || !is_ascii_text(text)) return false;
  const auto first = static_cast<unsigned char>(text.front());
  if (!absl::ascii_isalnum(first) && first != '/' && first != '_') return false;
  // Other readers know dates, and numbers in base 60.
  if (absl::ascii_isdigit(first) && (absl::StrContains(text, ':') || text.find('-') == 4))
    return false;
  return !text.ends_with(' ') && !text.ends_with(':') && !absl::StrContains(text, ": ") &&
         !absl::StrContains(text, " #") && resolve_plain(text).is_string();
}

std::string one_line(const std::string& text) { return can_go_bare(text) ? text : in_quotes(text); }

bool can_be_block(const std::string& text) {
  if (!absl::StrContains(text, '\n') || text.ends_with("\n\n")) return false;
  if (text.front() == ' ' || text.front() == '\n') return false;
  const std::vector<std::string> lines = absl::StrSplit(text, '\n');
  return std::ranges::all_of(
      lines, [](const std::string& line) { return is_ascii_text(line) && !line.ends_with(' '); });
}

void write_block(std::string text, std::size_t indent, std::string& out) {
  out += text.ends_with('\n') ? "|\n" : "|-\n";
  if (text.ends_with('\n')) text.pop_back();
  for (const auto line : absl::StrSplit(text, '\n')) {
    if (!line.empty()) out.append(indent, ' ').append(line.data(), line.size());
    out += '\n';
  }
}

void write_value(const Json& value, std::size_t indent, std::string& out);

void write_member(const std::string& name, const Json& value, std::size_t indent,
                  std::string& out) {
  const std::string key = one_line(name);
  if (key.size() > max_simple_key_bytes) {
    out.append("? ").append(key).append("\n").append(indent, ' ');
  } else {
    out += key;
  }
  if (!value.is_structured() || value.empty()) {
    out += ": ";
    write_value(value, indent + 2, out);
    return;
  }
  const std::size_t inner = value.is_array() ? indent : indent + 2;
  out.append(":\n").append(inner, ' ');
  write_value(value, inner, out);
}

// The first line goes where `out` ends, and later ones at `indent`.
void write_value(const Json& value, std::size_t indent, std::string& out) {
  if (value.is_string()) {
    const auto& text = value.get_ref<const std::string&>();
    if (indent > 0 && can_be_block(text)) {
      write_block(text, indent, out);
    } else {
      out.append(one_line(text)).append("\n");
    }
    return;
  }
  if (!value.is_structured() || value.empty()) {
    out.append(value.dump()).append("\n");
    return;
  }
  for (auto part = value.begin(); part != value.end(); ++part) {
    if (part != value.begin()) out.append(indent, ' ');
    if (value.is_object()) {
      write_member(part.key(), *part, indent, out);
    } else {
      out += "- ";
      write_value(*part, indent + 2, out);
    }
  }
}

}  // namespace

std::string emit(const Json& value) {
  std::string out;
  write_value(value, 0, out);
  return out;
}

}  // namespace keelson::yaml
