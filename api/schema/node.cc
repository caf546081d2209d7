#include "api/schema/node.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <initializer_list>
#include <utility>

namespace keelson::schema {
namespace {

NodePtr share(Node node) { return std::make_shared<const Node>(std::move(node)); }

const NodePtr& string_node() {
  static const NodePtr node = share({.type = Type::string});
  return node;
}

Node object_with_strings(std::initializer_list<const char*> names) {
  Node node{.type = Type::object};
  for (const char* name : names) node.properties[name] = string_node();
  return node;
}

Node build_metadata_node() {
  Node owner = object_with_strings({"apiVersion", "kind", "name", "uid"});
  owner.atomic_map = true;
  owner.properties["controller"] = owner.properties["blockOwnerDeletion"] =
      share({.type = Type::boolean});

  Node entry = object_with_strings(
      {"apiVersion", "fieldsType", "manager", "operation", "subresource", "time"});
  entry.properties["fieldsV1"] = share(free_node());

  Node metadata =
      object_with_strings({"name", "generateName", "namespace", "selfLink", "uid",
                           "resourceVersion", "creationTimestamp", "deletionTimestamp"});
  auto& fields = metadata.properties;
  fields["generation"] = fields["deletionGracePeriodSeconds"] = share({.type = Type::integer});
  fields["labels"] = fields["annotations"] =
      share({.type = Type::object, .additional = share({.type = Type::string, .nullable = true})});
  fields["finalizers"] =
      share({.type = Type::array, .list_type = ListType::set, .items = string_node()});
  fields["ownerReferences"] = share({.type = Type::array,
                                     .list_type = ListType::map,
                                     .list_keys = {"uid"},
                                     .items = share(std::move(owner))});
  fields["managedFields"] = share({.type = Type::array, .items = share(std::move(entry))});
  return metadata;
}

bool is_whole(double number) {
  constexpr double exact_below = 9007199254740992.0;  // 2^53
  return std::abs(number) < exact_below && std::trunc(number) == number;
}

}  // namespace

const Node* Node::named_field(std::string_view name) const {
  if (resource) {
    if (name == "metadata") return &metadata_node();
    if (name == "apiVersion" || name == "kind") return string_node().get();
  }
  const auto found = properties.find(name);
  return found == properties.end() ? nullptr : found->second.get();
}

const Node* Node::field(std::string_view name) const {
  const Node* named = named_field(name);
  return named != nullptr ? named : additional.get();
}

const Node* Node::written_field(std::string_view name) const {
  const auto found = properties.find(name);
  return found == properties.end() ? additional.get() : found->second.get();
}

std::string_view type_name(Type type) {
  static constexpr std::array<std::string_view, 7> names{"null",    "object", "array",  "string",
                                                         "integer", "number", "boolean"};
  return names.at(static_cast<std::size_t>(type));
}

Type type_of(const Json& value) {
  switch (value.type()) {
    case Json::value_t::object:
      return Type::object;
    case Json::value_t::array:
      return Type::array;
    case Json::value_t::string:
      return Type::string;
    case Json::value_t::boolean:
      return Type::boolean;
    case Json::value_t::number_integer:
      return Type::integer;
    case Json::value_t::number_unsigned:
      return std::in_range<std::int64_t>(value.get<std::uint64_t>()) ? Type::integer : Type::number;
    case Json::value_t::number_float:
      return is_whole(value.get<double>()) ? Type::integer : Type::number;
    default:
      return Type::any;
  }
}

bool has_type(const Json& value, const Node& node) {
  const Type found = type_of(value);
  if (node.int_or_string) return found == Type::integer || found == Type::string;
  return node.type == Type::any || node.type == found ||
         (node.type == Type::number && found == Type::integer);
}

const Node& metadata_node() {
  static const Node node = build_metadata_node();
  return node;
}

const Node& free_node() {
  static const Node node{.nullable = true, .keeps_unknown = true};
  return node;
}

const Json* find_field(const Json* object, std::string_view name) {
  if (object == nullptr || !object->is_object()) return nullptr;
  const auto& fields = object->get_ref<const Json::object_t&>();
  const auto found = fields.find(name);
  return found == fields.end() ? nullptr : &found->second;
}

std::string_view text_field(const Json& object, std::string_view name) {
  const Json* value = find_field(&object, name);
  if (value == nullptr || !value->is_string()) return {};
  return value->get_ref<const std::string&>();
}

std::string item_identity(const Node& list, const Json& item) {
  if (list.list_type != ListType::map) return to_text(item);
  std::string identity = "{";
  for (const std::string& key : list.list_keys) {
    const Json* value = find_field(&item, key);
    if (value == nullptr) {
      const Node* declared = list.items->field(key);
      if (declared == nullptr || !declared->default_value) continue;
      value = &*declared->default_value;
    }
    if (identity.size() > 1) identity += ',';
    identity += to_text(key);
    identity += ':';
    identity += to_text(*value);
  }
  return identity += '}';
}

}  // namespace keelson::schema
