// api/schema/json_text.h: JSON values to and from text, on the paths where the time matters.
#pragma once

#include <cstddef>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace keelson::schema {

// Appends what to_text() gives.
void append_text(const nlohmann::json& value, std::string& out);

struct TextOptions {
  std::size_t max_depth = 1000;
  bool refuses_repeated_names = false;  // Otherwise the last one counts.
  bool skips_managed_fields = false;    // Leaves out `metadata.managedFields`.
};

// Gives a discarded value, and no reason, if the text is not one JSON value, breaks the options'
// rules, or has an integer that needs more than 64 bits.
[[nodiscard]] nlohmann::json parse_text(std::string_view text, TextOptions options = {});

}  // namespace keelson::schema
