// api/schema/schema.h: the compiled structural schema of one version of a kind. A write prunes,
// then defaults, then validates. The caller bounds the nesting of the JSON that it passes in.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <tl/expected.hpp>
#include <vector>

#include "api/schema/cause.h"

namespace keelson::schema {

struct Node;

// Immutable, cheap to copy, and callable from any thread.
class Schema {
 public:
  // Compiles an `openAPIV3Schema` with its patterns and CEL rules, and checks its defaults. What is
  // not structural or not supported is refused, with causes below `field`.
  [[nodiscard]] static tl::expected<Schema, Causes> compile(const Json& open_api,
                                                            std::string_view field);

  // Removes undeclared fields, those of `metadata` too, and returns their paths ("spec.x").
  // Silently removes nulls that are neither allowed nor about to be defaulted.
  std::vector<std::string> prune(Json& object) const;

  // Fills in absent fields. Returns whether it changed anything.
  bool apply_defaults(Json& object) const;

  // Checks a pruned and defaulted object. In an update, `old` is the stored object: transition
  // rules run, and faults in values that did not change are forgiven (ratcheting).
  // The object's own metadata is left to validate_metadata() of api/schema/metadata.h.
  [[nodiscard]] Causes validate(const Json& object, const Json* old = nullptr) const;

  [[nodiscard]] const Node& root() const { return *root_; }

 private:
  explicit Schema(std::shared_ptr<const Node> root) : root_(std::move(root)) {}

  std::shared_ptr<const Node> root_;
};

}  // namespace keelson::schema
