// api/schema/node.h: one node of a compiled schema: the shape of a value, which pruning, defaults
// and patches follow, and the checks on it.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "api/schema/cause.h"

namespace keelson::schema {

enum class Type : std::uint8_t { any, object, array, string, integer, number, boolean };
enum class ListType : std::uint8_t { atomic, set, map };

struct Checks;
struct Node;
struct Rule;
using NodePtr = std::shared_ptr<const Node>;

struct Node {
  Type type = Type::any;
  bool nullable = false;
  bool int_or_string = false;
  bool keeps_unknown = false;  // x-kubernetes-preserve-unknown-fields
  bool resource = false;       // has apiVersion, kind and metadata: the root, or embedded
  bool atomic_map = false;
  ListType list_type = ListType::atomic;
  std::vector<std::string> list_keys = {};  // sorted

  std::map<std::string, NodePtr, std::less<>> properties = {};
  NodePtr additional = nullptr;
  NodePtr items = nullptr;
  std::optional<Json> default_value = std::nullopt;

  std::shared_ptr<const Checks> checks = nullptr;
  std::vector<std::shared_ptr<const Rule>> rules = {};

  // What a walk would find at or below this node, so that it can stay out.
  bool holds_defaults = false;  // below only
  bool holds_rules = false;
  bool holds_keyed_lists = false;
  bool holds_resources = false;

  // A field that is declared by name, the standard fields of a resource included; or null.
  [[nodiscard]] const Node* named_field(std::string_view name) const;
  // The node for a field's value, or null if the schema says nothing of it.
  [[nodiscard]] const Node* field(std::string_view name) const;
  // Like field(), but only as the author wrote it, without the standard fields.
  [[nodiscard]] const Node* written_field(std::string_view name) const;
};

[[nodiscard]] std::string_view type_name(Type type);
// The narrowest type that describes a value; `any` for null.
[[nodiscard]] Type type_of(const Json& value);
[[nodiscard]] bool has_type(const Json& value, const Node& node);

// The shape of every object's `metadata`.
[[nodiscard]] const Node& metadata_node();
// A value of any type, with anything in it.
[[nodiscard]] const Node& free_node();

// The field `name` of `object`; null if either is absent or `object` is not an object.
[[nodiscard]] const Json* find_field(const Json* object, std::string_view name);
// The field's text; empty if it is absent or not a string.
[[nodiscard]] std::string_view text_field(const Json& object, std::string_view name);

// Compact JSON. Bytes that are not UTF-8 are replaced, never thrown at.
[[nodiscard]] std::string to_text(const Json& value);

// What tells an item of a `set` or `map` list from the others, as JSON: the item itself, or an
// object of its keys. An absent key counts as its default.
[[nodiscard]] std::string item_identity(const Node& list, const Json& item);

}  // namespace keelson::schema
