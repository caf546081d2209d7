// api/patch/merge.h: what server-side apply does to the values of an object.
#pragma once

#include <vector>

#include "api/patch/field_set.h"

namespace keelson::patch {

// The undeclared and mistyped fields of a configuration, and its items that have no identity or
// share one. Nothing else here may be given a configuration that has any.
[[nodiscard]] schema::Causes check_config(const schema::Node& root, const Json& config);

void merge_config(const schema::Node& node, Json& live, Json config);

// Removes from `value` what is in `abandoned` and in none of the `owned` sets.
void remove_abandoned(const schema::Node& node, Json& value, const FieldSet& abandoned,
                      const std::vector<const FieldSet*>& owned);

}  // namespace keelson::patch
