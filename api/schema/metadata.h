// api/schema/metadata.h: the rules for names, labels and the rest of an object's `metadata`.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "api/cel/names.h"
#include "api/schema/cause.h"

namespace keelson::schema {

inline constexpr std::size_t max_annotation_bytes = 256 * 1024;

// Names the first field of `metadata` that has the wrong JSON type, if there is one. After this
// check and Schema::prune(), every field of `metadata` may be read as its type without a test.
[[nodiscard]] std::optional<Cause> find_mistyped_metadata(const Json& metadata,
                                                          std::string_view field = "metadata");

// Checks name and generateName (by `name_rule`), namespace, labels, annotations, ownerReferences
// and finalizers of well-typed metadata. Demanding a name or a namespace is left to the caller.
[[nodiscard]] Causes validate_metadata(const Json& metadata,
                                       names::Rule name_rule = names::dns_subdomain,
                                       std::string_view field = "metadata");

}  // namespace keelson::schema
