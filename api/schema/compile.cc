// api/schema/compile.cc: reads an OpenAPI v3 schema into nodes.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "api/schema/checks.h"
#include "api/schema/rules.h"
#include "api/schema/schema.h"
#include "api/schema/structure.h"

namespace keelson::schema {
namespace {

struct Place {
  Level level = Level::root;
  bool in_alternative = false;
  bool may_have_type = false;  // in the `anyOf` that spells out int-or-string
  // The list above, if any, whose items have no counterpart in the stored object.
  std::string_view unmatched_list = {};
};

NodePtr read_node(const Keywords& keywords, const Place& place);

Type read_type(const Keywords& keywords) {
  const std::string name =
      keywords.choice("type", {"array", "boolean", "integer", "number", "object", "string"});
  for (const Type type :
       {Type::array, Type::boolean, Type::integer, Type::number, Type::object, Type::string}) {
    if (name == type_name(type)) return type;
  }
  return Type::any;
}

void read_shape(const Keywords& keywords, Node& node) {
  node.type = read_type(keywords);
  node.nullable = keywords.flag("nullable");
  node.int_or_string = keywords.flag("x-kubernetes-int-or-string");
  node.keeps_unknown = keywords.flag("x-kubernetes-preserve-unknown-fields");
  node.resource = keywords.flag("x-kubernetes-embedded-resource");
  node.atomic_map = keywords.choice("x-kubernetes-map-type", {"atomic", "granular"}) == "atomic";
  const std::string list = keywords.choice("x-kubernetes-list-type", {"atomic", "set", "map"});
  if (list == "set") node.list_type = ListType::set;
  if (list == "map") node.list_type = ListType::map;
  node.list_keys = keywords.texts("x-kubernetes-list-map-keys");
  std::ranges::sort(node.list_keys);
  if (const Json* value = keywords.find("default")) node.default_value.emplace(*value);
}

void read_children(const Keywords& keywords, const Place& place, Node& node) {
  Place below{Level::field, place.in_alternative, false, place.unmatched_list};
  if (const Json* properties = keywords.find("properties", Type::object)) {
    for (const auto& [name, source] : properties->items()) {
      node.properties[name] =
          read_node(keywords.below(source, fmt::format("properties[{}]", name)), below);
    }
  }
  if (const Json* source = keywords.find("additionalProperties")) {
    node.additional = source->is_boolean()
                          ? std::make_shared<const Node>(Node{.nullable = true})
                          : read_node(keywords.below(*source, "additionalProperties"), below);
  }
  if (const Json* source = keywords.find("items"); source != nullptr && source->is_array()) {
    keywords.report(
        forbidden(keywords.field("items"), "items must be a schema object and not an array"));
  } else if (source != nullptr) {
    below.level = Level::item;
    if (node.list_type != ListType::map && below.unmatched_list.empty()) {
      below.unmatched_list = keywords.field();
    }
    node.items = read_node(keywords.below(*source, "items"), below);
  }
}

bool spells_int_or_string(const Json& any_of) {
  static const Json spelling = Json::parse(R"([{"type":"integer"},{"type":"string"}])");
  return any_of == spelling;
}

std::vector<NodePtr> read_alternatives(const Keywords& keywords, std::string_view keyword) {
  const Json* sources = keywords.find(keyword, Type::array);
  if (sources == nullptr) return {};
  const Place place{Level::field, true, keyword == "anyOf" && spells_int_or_string(*sources)};
  std::vector<NodePtr> alternatives;
  for (const Json& source : *sources) {
    alternatives.push_back(read_node(
        keywords.below(source, fmt::format("{}[{}]", keyword, alternatives.size())), place));
  }
  return alternatives;
}

std::optional<Checks::Bound> read_bound(const Keywords& keywords, std::string_view keyword,
                                        std::string_view exclusive_keyword) {
  const bool exclusive = keywords.flag(exclusive_keyword);
  const Json* limit = keywords.find(keyword, Type::number);
  if (limit == nullptr) return std::nullopt;
  return Checks::Bound{*limit, exclusive};
}

void read_string_checks(const Keywords& keywords, const Node& node, Checks& checks) {
  checks.length = {keywords.count("minLength"), keywords.count("maxLength")};
  const std::string format = keywords.text("format");
  if (node.type == Type::string || node.type == Type::any) checks.format_test = find_format(format);
  if (checks.format_test != nullptr) checks.format = format;
  const std::string pattern = keywords.text("pattern");
  if (pattern.empty()) return;
  checks.pattern = std::make_unique<const RE2>(pattern, RE2::Quiet);
  if (!checks.pattern->ok()) {
    keywords.report(
        invalid(keywords.field("pattern"), pattern,
                "must be a valid regular expression, but isn't: error parsing regexp: " +
                    checks.pattern->error()));
  }
}

bool has_constraints(const Keywords& keywords) {
  const auto fields = keywords.source().items();
  return std::any_of(fields.begin(), fields.end(), [](const auto& field) {
    const std::string& keyword = field.key();
    return keyword != "type" && keyword != "description" && keyword != "properties" &&
           keyword != "items" && keyword != "default" && !keyword.starts_with("x-");
  });
}

std::shared_ptr<const Checks> read_checks(const Keywords& keywords, const Node& node) {
  if (!has_constraints(keywords)) return nullptr;
  auto checks = std::make_shared<Checks>();
  read_string_checks(keywords, node, *checks);
  if (const Json* choices = keywords.find("enum", Type::array)) {
    checks->choices = choices->get<std::vector<Json>>();
  }
  checks->minimum = read_bound(keywords, "minimum", "exclusiveMinimum");
  checks->maximum = read_bound(keywords, "maximum", "exclusiveMaximum");
  if (const Json* factor = keywords.find("multipleOf", Type::number)) {
    checks->multiple_of = factor->get<double>();
    if (*factor <= 0) {
      keywords.report(invalid(keywords.field("multipleOf"), *factor, "must be positive"));
    }
  }
  checks->items = {keywords.count("minItems"), keywords.count("maxItems")};
  checks->properties = {keywords.count("minProperties"), keywords.count("maxProperties")};
  checks->required = keywords.texts("required");
  const Json* additional = keywords.find("additionalProperties");
  checks->closed = additional != nullptr && *additional == false;
  checks->all_of = read_alternatives(keywords, "allOf");
  checks->one_of = read_alternatives(keywords, "oneOf");
  checks->any_of = read_alternatives(keywords, "anyOf");
  checks->any_of_restates_type = node.int_or_string && !checks->any_of.empty() &&
                                 spells_int_or_string(*keywords.find("anyOf"));
  if (const Json* source = keywords.find("not")) {
    checks->negated = read_node(keywords.below(*source, "not"), {Level::field, true});
  }
  return checks;
}

void note_what_it_holds(Node& node) {
  node.holds_rules = !node.rules.empty();
  node.holds_keyed_lists = node.list_type != ListType::atomic;
  node.holds_resources = node.resource;
  const auto note = [&](const NodePtr& child) {
    if (!child) return;
    node.holds_defaults |= child->holds_defaults || child->default_value;
    node.holds_rules |= child->holds_rules;
    node.holds_keyed_lists |= child->holds_keyed_lists;
    node.holds_resources |= child->holds_resources;
  };
  for (const auto& [name, child] : node.properties) note(child);
  note(node.additional);
  note(node.items);
}

void check_default(const Keywords& keywords, const Node& node, const Json& written) {
  const std::string field = keywords.field("default");
  const Path path(field);
  Json value = written;
  std::vector<std::string> unknown;
  prune_value(node, value, path, unknown);
  if (!unknown.empty()) {
    keywords.report(invalid(field, written, "must not have unknown fields"));
    return;
  }
  default_value(node, value);
  Causes causes;
  check_values(node, value, nullptr, path, causes);
  if (causes.empty()) check_rules(node, value, &value, path, Ratchet::off, causes);
  for (Cause& cause : causes) keywords.report(std::move(cause));
}

NodePtr read_node(const Keywords& keywords, const Place& place) {
  const std::size_t faults_before = keywords.reported();
  auto node = std::make_shared<Node>();
  check_keywords(keywords);
  read_shape(keywords, *node);
  node->resource |= place.level == Level::root;
  read_children(keywords, place, *node);
  node->checks = read_checks(keywords, *node);
  if (place.in_alternative) {
    check_alternative(keywords, place.may_have_type);
    return node;
  }
  check_structure(keywords, *node, place.level);
  // Rules and defaults are judged only against nodes that are sound.
  const auto sound = [&] {
    return keywords.reported() == faults_before && faults_before < max_causes;
  };
  if (sound()) node->rules = read_rules(keywords, *node, place.unmatched_list);
  note_what_it_holds(*node);
  if (sound() && node->default_value) check_default(keywords, *node, *node->default_value);
  return node;
}

}  // namespace

tl::expected<Schema, Causes> Schema::compile(const Json& open_api, std::string_view field) {
  Causes causes;
  NodePtr root = read_node(Keywords(open_api, std::string(field), causes), {});
  if (!causes.empty()) return tl::unexpected(std::move(causes));
  return Schema(std::move(root));
}

}  // namespace keelson::schema
