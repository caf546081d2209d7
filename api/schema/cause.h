// api/schema/cause.h: what is wrong with one field, in the words of Kubernetes, which users
// search for. A Cause is one entry of a Status's `details.causes`.
#pragma once

#include <cstddef>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "store/result.h"

namespace keelson::schema {

using Json = nlohmann::json;

// For example {"FieldValueInvalid", "Invalid value: 0: must be positive", "spec.ports[0].port"}.
using keelson::Cause;
using Causes = std::vector<Cause>;

// The field of a cause that concerns the whole object.
inline constexpr std::string_view no_field = "<nil>";

// A check stops at this many causes, so a huge bad object gets a quick, short answer.
inline constexpr std::size_t max_causes = 1000;

[[nodiscard]] Cause required(std::string field, std::string_view detail = {});
[[nodiscard]] Cause invalid(std::string field, const Json& value, std::string_view detail);
// For values that are secret, or too large to repeat.
[[nodiscard]] Cause invalid_unshown(std::string field, std::string_view detail);
[[nodiscard]] Cause wrong_type(std::string field, const Json& value, std::string_view detail);
[[nodiscard]] Cause unsupported(std::string field, const Json& value,
                                const std::vector<std::string>& supported);
[[nodiscard]] Cause duplicate(std::string field, const Json& value);
[[nodiscard]] Cause forbidden(std::string field, std::string_view detail);
[[nodiscard]] Cause too_long(std::string field, std::size_t max_bytes);
[[nodiscard]] Cause too_many(std::string field, std::size_t count, std::size_t max_items);

// `text`, or if it is longer than `max_bytes`, its first whole characters and "...".
[[nodiscard]] std::string shorten(std::string_view text, std::size_t max_bytes);

// "a: Required value" for one cause, "[a: Required value, b: Forbidden]" for several.
[[nodiscard]] std::string describe(const Causes& causes);

}  // namespace keelson::schema
