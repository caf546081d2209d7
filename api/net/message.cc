#include "api/net/message.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace keelson::net {
namespace {

// Room for the headers of a usual gRPC call or reply.
constexpr std::size_t usual_header_bytes = 192;

// Takes what precedes the first `separator` off the front of `text`, with the separator.
std::string_view take_until(std::string_view& text, char separator) {
  const std::size_t end = std::min(text.find(separator), text.size());
  const std::string_view part = text.substr(0, end);
  text.remove_prefix(std::min(end + 1, text.size()));
  return part;
}

std::string_view trim_blanks(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t") + 1 - first);
}

std::string decode_query_part(std::string_view part) {
  std::string spaced(part);
  std::ranges::replace(spaced, '+', ' ');
  return percent_decode(spaced);
}

std::string_view query_of(std::string_view target) {
  take_until(target, '?');
  return target;
}

bool is_control(char c) { return (static_cast<unsigned char>(c) < 0x20 && c != '\t') || c == 0x7f; }

}  // namespace

Headers::Headers(std::initializer_list<Field> fields) {
  for (const auto& [name, value] : fields) add(name, value);
}

void Headers::add(std::string_view name, std::string_view value) {
  const std::size_t start = packed_.size();
  const std::size_t end = start + name.size() + value.size() + 2;
  if (end > packed_.capacity()) packed_.reserve(std::max(end, usual_header_bytes));
  packed_.resize(end);
  char* out = std::ranges::transform(name, packed_.data() + start, [](char c) {
                return is_control(c) ? ' ' : absl::ascii_tolower(static_cast<unsigned char>(c));
              }).out;
  std::ranges::transform(value, out + 1, [](char c) { return is_control(c) ? ' ' : c; });
}

std::optional<std::string_view> Headers::find(std::string_view name) const {
  for (std::string_view rest = packed_; !rest.empty();) {
    const bool matches = take_until(rest, '\0') == name;
    const std::string_view value = take_until(rest, '\0');
    if (matches) return value;
  }
  return std::nullopt;
}

std::string_view Headers::get(std::string_view name) const { return find(name).value_or(""); }

bool Headers::has(std::string_view name) const { return find(name).has_value(); }

std::vector<std::string_view> Headers::items(std::string_view name) const {
  std::vector<std::string_view> found;
  for_each([&](std::string_view field, std::string_view list) {
    while (field == name && !list.empty()) {
      const std::string_view item = trim_blanks(take_until(list, ','));
      if (!item.empty()) found.push_back(item);
    }
  });
  return found;
}

void Headers::for_each(absl::FunctionRef<void(std::string_view, std::string_view)> visit) const {
  for (std::string_view rest = packed_; !rest.empty();) {
    const std::string_view name = take_until(rest, '\0');
    visit(name, take_until(rest, '\0'));
  }
}

std::string_view Request::path() const {
  std::string_view rest = target;
  return take_until(rest, '?');
}

std::vector<std::string> Request::segments() const {
  std::vector<std::string> parts;
  for (std::string_view rest = path(); !rest.empty();) {
    const std::string_view part = take_until(rest, '/');
    if (!part.empty()) parts.push_back(percent_decode(part));
  }
  return parts;
}

std::optional<std::string> Request::query(std::string_view name) const {
  for (std::string_view rest = query_of(target); !rest.empty();) {
    std::string_view pair = take_until(rest, '&');
    if (decode_query_part(take_until(pair, '=')) == name) return decode_query_part(pair);
  }
  return std::nullopt;
}

std::vector<std::pair<std::string, std::string>> Request::query_parameters() const {
  std::vector<std::pair<std::string, std::string>> parameters;
  for (std::string_view rest = query_of(target); !rest.empty();) {
    std::string_view pair = take_until(rest, '&');
    if (pair.empty()) continue;
    std::string name = decode_query_part(take_until(pair, '='));
    parameters.emplace_back(std::move(name), decode_query_part(pair));
  }
  return parameters;
}

Response make_response(int status, std::string_view content_type, std::string body) {
  return {.status = status, .headers = {{"content-type", content_type}}, .body = std::move(body)};
}

Response text_response(int status, std::string body) {
  Response response = make_response(status, "text/plain; charset=utf-8", std::move(body));
  // The text may quote the request, so no browser may take it for a page.
  response.headers.add("x-content-type-options", "nosniff");
  return response;
}

std::string percent_encode(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (absl::ascii_isalnum(byte) || c == '-' || c == '.' || c == '_' || c == '~') {
      encoded += c;
    } else {
      encoded += fmt::format("%{:02X}", byte);
    }
  }
  return encoded;
}

std::string percent_decode(std::string_view text) {
  std::string decoded;
  decoded.reserve(text.size());
  for (std::size_t i = 0; i < text.size(); ++i) {
    unsigned char byte = 0;
    const char* digits = text.data() + i + 1;
    if (text[i] == '%' && i + 2 < text.size() &&
        std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2) {
      decoded += static_cast<char>(byte);
      i += 2;
    } else {
      decoded += text[i];
    }
  }
  return decoded;
}

}  // namespace keelson::net
