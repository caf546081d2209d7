// tools/drill/replay/values.h (internal): stored values as planners and people may see them.
#pragma once
#include <nlohmann/json_fwd.hpp>
#include <optional>

#include "store/types.h"

namespace keelson::drill {

// Where conditions find an object.
struct ObjectPlace {
  std::string kind;  // "processes" for Keelson's own kinds, and otherwise "widgets.example.com".
  std::string name;  // "NAMESPACE/NAME", or "NAME".
};

[[nodiscard]] std::string kind_word(std::string_view group, std::string_view plural);
// Empty if the key is not an object's.
[[nodiscard]] std::optional<ObjectPlace> place_of(std::string_view key);

// The whole object, or null if the entry is not one.
[[nodiscard]] nlohmann::json stored_object(const Entry& entry);
// An object without its managedFields, or else the value as text. Of a Secret only the type and the
// metadata are left, less the annotations, which may hold a copy of the data.
[[nodiscard]] nlohmann::json public_value(const std::string& key, const std::string& value,
                                          nlohmann::json object);

}  // namespace keelson::drill
