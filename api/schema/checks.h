// api/schema/checks.h: the OpenAPI constraints on one value, and the walks that enforce a schema.
// Each walk adds to `causes` and stops at max_causes.
#pragma once

#include <re2/re2.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "api/schema/node.h"
#include "api/schema/path.h"

namespace keelson::schema {

using FormatTest = bool (*)(std::string_view);

// The test for a string `format`; null for one that checks nothing.
[[nodiscard]] FormatTest find_format(std::string_view name);

struct Checks {
  struct Bound {
    Json limit;
    bool exclusive = false;
  };
  struct Range {
    std::optional<std::size_t> least;
    std::optional<std::size_t> most;
  };

  std::vector<Json> choices;  // `enum`
  std::string format;
  FormatTest format_test = nullptr;
  std::unique_ptr<const RE2> pattern;
  std::optional<Bound> minimum;
  std::optional<Bound> maximum;
  std::optional<double> multiple_of;
  Range length;
  Range items;
  Range properties;
  std::vector<std::string> required;
  bool closed = false;  // `additionalProperties: false`
  std::vector<NodePtr> all_of;
  std::vector<NodePtr> any_of;
  bool any_of_restates_type = false;  // as generators do for int-or-string
  std::vector<NodePtr> one_of;
  NodePtr negated;
};

// Types and constraints. A fault inside a value that equals its `old` counterpart is forgiven.
void check_values(const Node& node, const Json& value, const Json* old, const Path& path,
                  Causes& causes);
// No two items of a `set` or `map` list are the same.
void check_keyed_lists(const Node& node, const Json& value, const Path& path, Causes& causes);
// The apiVersion, kind and metadata of the resources embedded below `value`.
void check_embedded(const Node& node, const Json& value, const Path& path, Causes& causes);

void prune_value(const Node& node, Json& value, const Path& path,
                 std::vector<std::string>& unknown);
bool default_value(const Node& node, Json& value);

}  // namespace keelson::schema
