// api/patch/patch.h: JSON patch, merge patch and strategic merge patch. Each changes `target` in
// place and takes its values out of `patch`, so move the patch in. After a refusal `target` is
// half changed and must be dropped. The caller bounds the nesting of both arguments.
#pragma once

#include <cstddef>
#include <string>
#include <tl/expected.hpp>
#include <utility>

#include "api/schema/schema.h"

namespace keelson::patch {

using Json = nlohmann::json;

struct Refusal {
  enum class Kind {
    malformed,  // not a patch of this type: 400
    failed,     // does not fit the object or its schema: 422
    too_large,  // past a limit: 413
    conflict,   // another manager owns a field: 409
  };
  Kind kind;
  std::string message;
  schema::Causes causes = {};
};

template <typename T>
using Patched = tl::expected<T, Refusal>;

[[nodiscard]] inline tl::unexpected<Refusal> refuse(Refusal::Kind kind, std::string message) {
  return tl::unexpected(Refusal{kind, std::move(message)});
}

inline constexpr std::size_t max_operations = 10'000;
inline constexpr std::size_t max_copied_bytes = 3 * 1024 * 1024;  // by all `copy` operations
inline constexpr std::size_t max_patched_depth = 256;             // that an operation may build

// RFC 6902, with Kubernetes' negative indexes.
[[nodiscard]] Patched<void> json_patch(Json& target, Json patch);

// RFC 7386.
void merge_patch(Json& target, Json patch);

// A merge patch that merges the schema's `set` and `map` lists (those of `metadata` too) and obeys
// $patch, $retainKeys, $setElementOrder and $deleteFromPrimitiveList.
[[nodiscard]] Patched<void> strategic_patch(Json& target, Json patch, const schema::Schema& schema);

}  // namespace keelson::patch
