// api/resource/data_key.h: which keys a ConfigMap or Secret can have.
#pragma once

#include <string_view>

namespace keelson::resource {

// No message about a Secret may show any other key: in YAML, `{password:hunter}` is one.
[[nodiscard]] bool is_data_key(std::string_view key);

}  // namespace keelson::resource
