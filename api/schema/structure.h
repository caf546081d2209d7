// api/schema/structure.h: what makes a schema structural, so that pruning, defaults and merging
// have one meaning. Each check looks at one node, whose children are already read.
#pragma once

#include <cstdint>

#include "api/schema/keywords.h"

namespace keelson::schema {

enum class Level : std::uint8_t { root, field, item };

// Refuses, by name, keywords that are unknown or not supported.
void check_keywords(const Keywords& keywords);
void check_structure(const Keywords& keywords, const Node& node, Level level);
// A node under allOf, anyOf, oneOf or not may only add constraints.
void check_alternative(const Keywords& keywords, bool may_have_type);

}  // namespace keelson::schema
