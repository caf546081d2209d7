// api/schema/normalize.cc: pruning and defaults, which bring an object to the form that is stored.
#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "api/schema/checks.h"

namespace keelson::schema {
namespace {

// Metadata is a typed structure in Kubernetes: it keeps no empty fields, and a label without a
// value, as YAML reads `name:`, is an empty string.
void tidy_metadata(Json& metadata) {
  for (Json& map : metadata) {
    if (map.is_object()) std::replace_if(map.begin(), map.end(), std::mem_fn(&Json::is_null), "");
  }
  std::erase_if(metadata.get_ref<Json::object_t&>(), [](const auto& field) {
    const Json& value = field.second;
    if (value.is_string()) return value.get_ref<const std::string&>().empty();
    return value.empty() || (field.first == "generation" && value == 0);
  });
}

void prune_object(const Node& node, Json& object, bool keeps_unknown, const Path& path,
                  std::vector<std::string>& unknown) {
  auto& fields = object.get_ref<Json::object_t&>();
  for (auto field = fields.begin(); field != fields.end();) {
    auto& [name, value] = *field;
    const Node* declared = node.field(name);
    bool keep = keeps_unknown;
    if (declared != nullptr) {
      keep = !value.is_null() || declared->nullable || declared->default_value;
      prune_value(*declared, value, path.field(name), unknown);
    } else if (!keep && unknown.size() < max_causes) {
      unknown.push_back(path.field(name).text());
    }
    field = keep ? std::next(field) : fields.erase(field);
  }
  if (&node == &metadata_node()) tidy_metadata(object);
}

void prune_below(const Node& node, Json& value, bool keeps_unknown, const Path& path,
                 std::vector<std::string>& unknown) {
  if (value.is_object()) {
    prune_object(node, value, keeps_unknown, path, unknown);
  } else if (value.is_array() && (node.items || !keeps_unknown)) {
    static const Node undeclared;
    const Node& items = node.items ? *node.items : undeclared;
    for (std::size_t i = 0; i < value.size(); ++i) {
      prune_below(items, value[i], keeps_unknown || items.keeps_unknown, path.item(i), unknown);
    }
  } else if (value.is_number_float() && type_of(value) == Type::integer) {
    // Typed clients cannot read "3.0" into an integer.
    value = value.get<std::int64_t>();
  }
}

bool default_child(const Node& node, Json& value) {
  const bool replace = value.is_null() && !node.nullable && node.default_value;
  if (replace) value = *node.default_value;
  return default_value(node, value) || replace;
}

bool wants_defaults(const NodePtr& node) {
  return node && (node->holds_defaults || node->default_value);
}

}  // namespace

void prune_value(const Node& node, Json& value, const Path& path,
                 std::vector<std::string>& unknown) {
  prune_below(node, value, node.keeps_unknown, path, unknown);
}

bool default_value(const Node& node, Json& value) {
  if (!node.holds_defaults) return false;
  bool changed = false;
  if (value.is_object()) {
    auto& fields = value.get_ref<Json::object_t&>();
    for (const auto& [name, declared] : node.properties) {
      if (!wants_defaults(declared)) continue;
      auto found = fields.find(name);
      if (found == fields.end()) {
        if (!declared->default_value) continue;
        found = fields.emplace(name, *declared->default_value).first;
        changed = true;
      }
      changed |= default_child(*declared, found->second);
    }
  }
  const NodePtr& each = value.is_object() ? node.additional : node.items;
  if (value.is_structured() && wants_defaults(each)) {
    for (Json& child : value) changed |= default_child(*each, child);
  }
  return changed;
}

}  // namespace keelson::schema
