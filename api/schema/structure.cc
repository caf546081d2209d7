#include "api/schema/structure.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <string>

#include "api/schema/checks.h"

namespace keelson::schema {
namespace {

// "Required value" if the keyword is absent, and "Invalid value" if it says something else.
void demand(const Keywords& keywords, std::string_view keyword, std::string_view detail) {
  const Json* value = keywords.find(keyword);
  keywords.report(value == nullptr ? required(keywords.field(keyword), detail)
                                   : invalid(keywords.field(keyword), *value, detail));
}

void check_type(const Keywords& keywords, const Node& node, Level level) {
  if (keywords.flag("x-kubernetes-embedded-resource") && node.type != Type::object) {
    demand(keywords, "type", "must be object if x-kubernetes-embedded-resource is true");
  } else if (keywords.text("type").empty() && !node.int_or_string && !node.keeps_unknown) {
    const char* place =
        level == Level::item ? "for specified array items" : "for specified object fields";
    keywords.report(required(
        keywords.field("type"),
        fmt::format("must not be empty {}", level == Level::root ? "at the root" : place)));
  }
  if (level == Level::root && node.type != Type::any && node.type != Type::object) {
    demand(keywords, "type", "must be object at the root");
  }
  if (node.type == Type::array && !keywords.has("items")) {
    keywords.report(required(keywords.field("items"), "must be specified"));
  }
}

void check_extensions(const Keywords& keywords, const Node& node) {
  constexpr std::string_view keeps_unknown = "x-kubernetes-preserve-unknown-fields";
  if (keywords.has(keeps_unknown) && !node.keeps_unknown) {
    demand(keywords, keeps_unknown, "must be true or undefined");
  }
  if (node.int_or_string && node.keeps_unknown) {
    demand(keywords, keeps_unknown, "must be false if x-kubernetes-int-or-string is true");
  }
  if (keywords.has("x-kubernetes-map-type") && node.type != Type::object) {
    demand(keywords, "type", "must be object if x-kubernetes-map-type is specified");
  }
  if (keywords.has("x-kubernetes-list-type") && node.type != Type::array) {
    demand(keywords, "type", "must be array if x-kubernetes-list-type is specified");
  }
  if (!node.list_keys.empty() && node.list_type != ListType::map) {
    demand(keywords, "x-kubernetes-list-type",
           "must be map if x-kubernetes-list-map-keys is non-empty");
  }
  const Json* additional = keywords.find("additionalProperties");
  if (additional != nullptr && *additional != true && !node.properties.empty()) {
    keywords.report(forbidden(keywords.field("additionalProperties"),
                              "additionalProperties and properties are mutual exclusive"));
  }
}

void check_root_metadata(const Keywords& metadata) {
  for (const auto& [keyword, value] : metadata.source().items()) {
    const auto is_name = [](const auto& field) {
      return field.key() == "name" || field.key() == "generateName";
    };
    const auto fields = value.items();
    const bool allowed =
        keyword == "type" || keyword == "default" || keyword == "description" ||
        (keyword == "properties" && std::all_of(fields.begin(), fields.end(), is_name));
    if (!allowed) {
      metadata.report(forbidden(metadata.field(),
                                "must not specify anything other than name and generateName, but "
                                "metadata is implicitly specified"));
      return;
    }
  }
}

void check_resource(const Keywords& keywords, const Node& node, Level level) {
  const bool root = level == Level::root;
  if (node.additional) {
    keywords.report(forbidden(keywords.field("additionalProperties"),
                              root ? "must not be used at the root"
                                   : "must not be used if x-kubernetes-embedded-resource is set"));
  }
  if (root && node.nullable) {
    keywords.report(forbidden(keywords.field("nullable"), "nullable cannot be true at the root"));
  }
  if (!root && !node.keeps_unknown && node.properties.empty()) {
    keywords.report(required(keywords.field("properties"),
                             "must not be empty if x-kubernetes-embedded-resource is true without "
                             "x-kubernetes-preserve-unknown-fields"));
  }
  for (const std::string_view name : {"apiVersion", "kind", "metadata"}) {
    const Json* source = find_field(keywords.find("properties"), name);
    if (source == nullptr || !source->is_object()) continue;
    const Keywords field = keywords.below(*source, fmt::format("properties[{}]", name));
    const std::string_view wanted = type_name(node.named_field(name)->type);
    if (field.text("type") != wanted) demand(field, "type", fmt::format("must be {}", wanted));
    if (!root) continue;
    if (name == "metadata") check_root_metadata(field);
    if (const Node& written = *node.written_field(name);
        written.default_value || written.holds_defaults) {
      field.report(
          forbidden(field.field("default"), fmt::format("must not be set in top-level {}", name)));
    }
  }
}

void check_list_key(const Keywords& keywords, const Node& items, const std::string& key) {
  const auto property = items.properties.find(key);
  if (property == items.properties.end()) {
    demand(keywords, "x-kubernetes-list-map-keys", "entries must all be names of item properties");
    return;
  }
  const Node& node = *property->second;
  const auto field = [&](std::string_view keyword) {
    return keywords.field(fmt::format("items.properties[{}].{}", key, keyword));
  };
  if (node.type == Type::array || node.type == Type::object) {
    keywords.report(
        invalid(field("type"), type_name(node.type),
                "must be a scalar type if parent array's x-kubernetes-list-type is map"));
  }
  const bool is_required = items.checks && std::ranges::count(items.checks->required, key) > 0;
  if (!is_required && !node.default_value) {
    keywords.report(required(field("default"),
                             "this property is in x-kubernetes-list-map-keys, so it must have a "
                             "default or be a required property"));
  }
  if (node.nullable) {
    keywords.report(
        forbidden(field("nullable"),
                  "this property is in x-kubernetes-list-map-keys, so it cannot be nullable"));
  }
}

void check_keyed_list(const Keywords& keywords, const Node& node) {
  const Node& items = *node.items;
  const Keywords item_keywords = keywords.below(*keywords.find("items"), "items");
  if (items.nullable) {
    keywords.report(forbidden(item_keywords.field("nullable"),
                              "cannot be nullable when x-kubernetes-list-type is " +
                                  keywords.text("x-kubernetes-list-type")));
  }
  if (node.list_type == ListType::set) {
    constexpr std::string_view detail =
        "must be atomic as item of a list with x-kubernetes-list-type=set";
    if (items.list_type != ListType::atomic)
      demand(item_keywords, "x-kubernetes-list-type", detail);
    if (items.type == Type::object && !items.atomic_map) {
      keywords.report(invalid(item_keywords.field("x-kubernetes-map-type"), nullptr, detail));
    }
    return;
  }
  if (node.list_keys.empty()) {
    keywords.report(required(keywords.field("x-kubernetes-list-map-keys"),
                             "must not be empty if x-kubernetes-list-type is map"));
  }
  if (items.type != Type::object) {
    demand(item_keywords, "type", "must be object if parent array's x-kubernetes-list-type is map");
    return;
  }
  if (std::ranges::adjacent_find(node.list_keys) != node.list_keys.end()) {
    demand(keywords, "x-kubernetes-list-map-keys", "must not contain duplicate entries");
  }
  for (const std::string& key : node.list_keys) check_list_key(keywords, items, key);
}

// A constraint on a field that pruning removes could never be met.
void check_declared(const Keywords& keywords, const Node& node, const Node& alternative,
                    const std::string& place, const std::string& origin) {
  for (const auto& [name, constraint] : alternative.properties) {
    const std::string step = fmt::format(".properties[{}]", name);
    if (const Node* declared = node.written_field(name)) {
      check_declared(keywords, *declared, *constraint, place + step, origin + step);
    } else {
      keywords.report(
          required(place + step, fmt::format("because it is defined in {}{}", origin, step)));
    }
  }
}

void check_root_alternatives(const Keywords& keywords, const Node& node) {
  const auto check_each = [&](std::string_view keyword, const std::vector<NodePtr>& alternatives) {
    for (std::size_t i = 0; i < alternatives.size(); ++i) {
      check_declared(keywords, node, *alternatives[i], keywords.field(),
                     keywords.field(fmt::format("{}[{}]", keyword, i)));
    }
  };
  check_each("allOf", node.checks->all_of);
  check_each("anyOf", node.checks->any_of);
  check_each("oneOf", node.checks->one_of);
}

}  // namespace

void check_keywords(const Keywords& keywords) {
  // clang-format off
  static const std::set<std::string_view> supported{
      "additionalProperties", "allOf", "anyOf", "default", "description", "enum", "example",
      "exclusiveMaximum", "exclusiveMinimum", "externalDocs", "format", "items", "maxItems",
      "maxLength", "maxProperties", "maximum", "minItems", "minLength", "minProperties", "minimum",
      "multipleOf", "not", "nullable", "oneOf", "pattern", "properties", "required", "title",
      "type", "uniqueItems", "x-kubernetes-embedded-resource", "x-kubernetes-int-or-string",
      "x-kubernetes-list-map-keys", "x-kubernetes-list-type", "x-kubernetes-map-type",
      "x-kubernetes-preserve-unknown-fields", "x-kubernetes-validations"};
  // clang-format on
  if (!keywords.source().is_object()) return;
  for (const auto& [keyword, value] : keywords.source().items()) {
    if (!supported.contains(keyword) && !value.is_null()) {
      keywords.report(forbidden(keywords.field(keyword), keyword + " is not supported"));
    }
  }
  if (keywords.flag("uniqueItems")) {
    keywords.report(forbidden(
        keywords.field("uniqueItems"),
        "uniqueItems cannot be set to true since the runtime complexity becomes quadratic"));
  }
}

void check_structure(const Keywords& keywords, const Node& node, Level level) {
  check_type(keywords, node, level);
  check_extensions(keywords, node);
  if (node.resource) check_resource(keywords, node, level);
  if (node.list_type != ListType::atomic && node.items) check_keyed_list(keywords, node);
  if (level == Level::root && node.checks) check_root_alternatives(keywords, node);
}

void check_alternative(const Keywords& keywords, bool may_have_type) {
  const auto forbid = [&](std::string_view state, std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) {
      const Json* value = keywords.find(name);
      if (value != nullptr && (state != "false" || *value != false)) {
        keywords.report(
            forbidden(keywords.field(name), fmt::format("must be {} to be structural", state)));
      }
    }
  };
  if (!may_have_type) forbid("empty", {"type"});
  forbid("empty",
         {"title", "description", "x-kubernetes-list-map-keys", "x-kubernetes-validations"});
  forbid("undefined",
         {"additionalProperties", "default", "x-kubernetes-list-type", "x-kubernetes-map-type"});
  forbid("false", {"nullable", "x-kubernetes-preserve-unknown-fields",
                   "x-kubernetes-embedded-resource", "x-kubernetes-int-or-string"});
}

}  // namespace keelson::schema
