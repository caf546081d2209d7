// api/recovery/lines.h: puts keys and values, which are bytes, in JSON, and takes them out.
#pragma once
#include "api/recovery/requests.h"

namespace keelson::recovery {

// As the member `name` if the bytes are UTF-8, and otherwise as `name_base64`.
void put_bytes(Line& line, const std::string& name, const std::string& bytes);
[[nodiscard]] std::optional<std::string> get_bytes(const Line& line, const std::string& name);

// A Secret is any key with `/secrets/` in it, since kube-apiserver's prefix can be set.
[[nodiscard]] bool is_secret(std::string_view key);

// As `put_bytes`, unless `key` holds a Secret and those are not to be shown: then the line says
// `hidden`.
void put_value(Line& line, const std::string& name, std::string_view key, const std::string& value,
               bool show_secrets);

// One line of text. A message that is not UTF-8 is mended.
[[nodiscard]] std::string to_text(const Line& line);

}  // namespace keelson::recovery
