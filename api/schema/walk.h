// api/schema/walk.h: steps from a value to its children, for the checks that follow a schema.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>

#include "api/schema/node.h"
#include "api/schema/path.h"

namespace keelson::schema {

// Finds the counterparts, in the stored object, of a list's items. Only those of a `map` list
// have any.
class OldItems {
 public:
  OldItems(const Node& list, const Json* old) : list_(list) {
    if (list.list_type != ListType::map || old == nullptr || !old->is_array()) return;
    for (const Json& item : *old) items_.emplace(item_identity(list, item), &item);
  }

  [[nodiscard]] const Json* find(const Json& item) const {
    if (items_.empty()) return nullptr;
    const auto found = items_.find(item_identity(list_, item));
    return found == items_.end() ? nullptr : found->second;
  }

 private:
  const Node& list_;
  absl::flat_hash_map<std::string, const Json*> items_;
};

// Calls visit(node, value, old, path) for each child of `value` whose node has the `wanted` flag.
template <typename Visit>
void visit_children(const Node& node, const Json& value, const Json* old, const Path& path,
                    bool Node::* wanted, const Visit& visit) {
  if (value.is_object()) {
    for (const auto& [name, child] : value.get_ref<const Json::object_t&>()) {
      const Node* declared = node.written_field(name);
      if (declared == nullptr || !(declared->*wanted)) continue;
      visit(*declared, child, find_field(old, name),
            declared == node.additional.get() ? path.key(name) : path.field(name));
    }
  } else if (value.is_array() && node.items && (*node.items).*wanted) {
    const OldItems old_items(node, old);
    for (std::size_t i = 0; i < value.size(); ++i) {
      visit(*node.items, value[i], old_items.find(value[i]), path.item(i));
    }
  }
}

}  // namespace keelson::schema
