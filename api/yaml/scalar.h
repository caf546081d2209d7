// api/yaml/scalar.h: what a scalar without quotes means in YAML 1.1, as kubectl reads it.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string_view>

namespace keelson::yaml {

// Null, a boolean, a number or a string. The number may be infinite or NaN, which JSON cannot hold.
// A whole number is an integer however it is spelled (`1.0`, `1e3`). Dates stay strings.
[[nodiscard]] nlohmann::json resolve_plain(std::string_view text);

// An integer, if `number` is one that 64 bits hold.
[[nodiscard]] nlohmann::json whole_if_possible(double number);

}  // namespace keelson::yaml
