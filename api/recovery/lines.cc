#include "api/recovery/lines.h"

#include <absl/strings/escaping.h>

#include <nlohmann/json.hpp>

#include "api/cel/text.h"
#include "api/resource/keys.h"

namespace keelson::recovery {
namespace {

constexpr std::string_view secret_mark = "/secrets/";
static_assert(resource::keys::secrets.ends_with(secret_mark));

}  // namespace

void put_bytes(Line& line, const std::string& name, const std::string& bytes) {
  if (cel::is_utf8(bytes)) {
    line[name] = bytes;
  } else {
    line[name + "_base64"] = absl::Base64Escape(bytes);
  }
}

std::optional<std::string> get_bytes(const Line& line, const std::string& name) {
  if (line.contains(name)) return line[name].get<std::string>();
  std::string bytes;
  if (line.contains(name + "_base64") &&
      absl::Base64Unescape(line[name + "_base64"].get<std::string>(), &bytes)) {
    return bytes;
  }
  return std::nullopt;
}

bool is_secret(std::string_view key) { return key.find(secret_mark) != std::string_view::npos; }

void put_value(Line& line, const std::string& name, std::string_view key, const std::string& value,
               bool show_secrets) {
  if (!show_secrets && is_secret(key)) {
    line["hidden"] = true;
  } else {
    put_bytes(line, name, value);
  }
}

std::string to_text(const Line& line) {
  return line.dump(-1, ' ', false, Line::error_handler_t::replace);
}

}  // namespace keelson::recovery
