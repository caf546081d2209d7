// api/yaml/yaml.h: reads manifests, in YAML or JSON, as kubectl reads them, and writes YAML.
// Scalars are those of YAML 1.1 (`yes` is true, `0644` is 420), `<<` merges, the last of two equal
// keys wins, and integers keep 64 bits. Text is UTF-8, or UTF-16 with a byte order mark.
// Callable from any thread. An error starts with "line N: " when it has a place in the text.
#pragma once

#include <cstddef>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "store/result.h"

namespace keelson::yaml {

using Json = nlohmann::json;

inline constexpr std::size_t max_text_bytes = std::size_t{64} << 20;
inline constexpr std::size_t max_depth = 256;
// What the anchors and aliases of one text may copy, at 16 bytes for each value plus its text.
inline constexpr std::size_t max_alias_bytes = std::size_t{32} << 20;

// Where a value and its parts stand in the text. Lines count from 1.
struct Outline {
  std::string key;  // in its parent: a name, or a list's index in decimal
  int line = 0;
  std::vector<Outline> children = {};

  // The line of a field such as "spec.ports[0].name" or "metadata.labels[a.b/c]". For a field that
  // is absent, or that came through an alias, it is the line of the nearest ancestor.
  [[nodiscard]] int line_of(std::string_view field) const;
};

struct Document {
  Json value;
  Outline outline;
};

// Every document of `text` that is not empty.
[[nodiscard]] Result<std::vector<Document>> parse(std::string_view text);

// For a text that must hold exactly one document.
[[nodiscard]] Result<Json> parse_one(std::string_view text);

// As parse(), but each document must be an object, and a list (`kind: List`, or another kind that
// ends in `List` and has `items`) is replaced by its items.
[[nodiscard]] Result<std::vector<Document>> parse_objects(std::string_view text);

// One document in block style, without a `---` line. parse_one() gives `value` back.
[[nodiscard]] std::string emit(const Json& value);

}  // namespace keelson::yaml
