// api/schema/json_path.h: the JSONPath of printer columns, selectable fields and scale paths.
// It has `.name`, `['name']`, `[0]`, `[-1]`, `[1:3]`, `[*]`, `.*`, `..name`, and filters such as
// `[?(@.type=="Ready")]`.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <tl/expected.hpp>
#include <vector>

#include "api/schema/cause.h"

namespace keelson::schema {

// Immutable, cheap to copy, and callable from any thread.
class JsonPath {
 public:
  // The error says what is wrong with `text`.
  [[nodiscard]] static tl::expected<JsonPath, std::string> parse(std::string_view text);

  // The first match, which a printer column shows, or null. It points into `document`.
  [[nodiscard]] const Json* first(const Json& document) const;
  [[nodiscard]] std::vector<const Json*> all(const Json& document) const;

  struct Step;

 private:
  explicit JsonPath(std::shared_ptr<const std::vector<Step>> steps) : steps_(std::move(steps)) {}

  std::shared_ptr<const std::vector<Step>> steps_;
};

}  // namespace keelson::schema
