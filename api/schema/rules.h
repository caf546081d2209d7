// api/schema/rules.h: the CEL rules of `x-kubernetes-validations`.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "api/cel/program.h"
#include "api/schema/keywords.h"
#include "api/schema/path.h"

namespace keelson::schema {

// The cost that all the rules of one write may have between them.
inline constexpr std::int64_t max_object_cost = 10 * cel::max_cost;

struct Rule {
  cel::Program condition;
  std::optional<cel::Program> message_expression;
  std::string text;
  std::string message;
  std::string reason;
  std::string field_path;   // as it is appended to a cause's field: ".limits[cpu]"
  bool transition = false;  // reads oldSelf
  bool optional_old = false;
};

// `unmatched_list` names the list above `node`, if any, in which oldSelf can have no value.
[[nodiscard]] std::vector<std::shared_ptr<const Rule>> read_rules(const Keywords& keywords,
                                                                  const Node& node,
                                                                  std::string_view unmatched_list);

// Whether a value that did not change is forgiven for breaking a rule, transition rules aside.
enum class Ratchet : std::uint8_t { off, on };

void check_rules(const Node& node, const Json& value, const Json* old, const Path& path,
                 Ratchet ratchet, Causes& causes);

}  // namespace keelson::schema
