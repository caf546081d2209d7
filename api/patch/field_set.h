// api/patch/field_set.h: sets of fields, held in the `fieldsV1` form in which they are stored, so
// that no write has to decode or encode them.
//
// A set is a tree of JSON objects whose keys are steps: "f:NAME" for a field, "k:{KEYS}" for an
// item of a `map` list, "v:VALUE" for one of a `set` list. A node is itself in the set if it is
// empty or has the key ".". Null is the empty set.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "api/patch/apply.h"
#include "api/schema/node.h"

namespace keelson::patch {

using FieldSet = Json;

[[nodiscard]] bool holds_itself(const FieldSet& set);
void unite(FieldSet& set, FieldSet more);
void subtract(FieldSet& set, const FieldSet& less);
[[nodiscard]] FieldSet intersect(const FieldSet& a, const FieldSet& b);
// In the form of conflict messages: `.spec.ports[name="http"].port`.
[[nodiscard]] std::vector<std::string> paths_of(const FieldSet& set);
// Checks a set that a client wrote, and respells its steps as they are spelled here.
[[nodiscard]] bool normalize(FieldSet& set);
// JSON that a client put inside a string. Nothing, if it is malformed or nested too deeply.
[[nodiscard]] std::optional<Json> parse_shallow(std::string_view text);

// How the parts of a value are owned: not apart, by field, or by item.
enum class Parts { none, fields, items };
[[nodiscard]] Parts parts_of(const schema::Node& node, const Json& value);
[[nodiscard]] const schema::Node& field_node(const schema::Node& node, std::string_view name);
[[nodiscard]] std::string field_step(std::string_view name);
[[nodiscard]] std::string item_step(const schema::Node& list, const Json& item);

// These two leave out what is beyond `reach`, and what nobody owns: the kind, the name, and the
// metadata that the server sets.

// What a manager owns by applying `config`.
[[nodiscard]] FieldSet applied_fields(const schema::Node& root, const Json& config, Reach reach);

struct Difference {
  FieldSet written;  // added or modified
  FieldSet removed;
};
[[nodiscard]] Difference compare(const schema::Node& root, const Json* old, const Json& next,
                                 Reach reach);

}  // namespace keelson::patch
