// api/patch/strategic.cc: strategic merge patch.
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "api/patch/patch.h"
#include "api/schema/node.h"

namespace keelson::patch {
namespace {

using schema::ListType;
using schema::Node;

constexpr std::string_view order_directive = "$setElementOrder/";
constexpr std::string_view delete_directive = "$deleteFromPrimitiveList/";

Patched<void> merge_object(const Node& node, Json& target, Json patch);

tl::unexpected<Refusal> bad_patch(std::string message) {
  return refuse(Refusal::Kind::malformed, std::move(message));
}

tl::unexpected<Refusal> unknown_directive(const Json& directive) {
  return bad_patch("unknown patch type: " + schema::to_text(directive));
}

// A `set` or `map` list while a patch is merged into it.
class MergedList {
 public:
  MergedList(const Node& node, Json stored) : node_(node) {
    if (!stored.is_array()) return;
    for (Json& value : stored) {
      if (positions_.try_emplace(schema::item_identity(node, value), items_.size()).second) {
        items_.push_back({std::move(value), items_.size()});
      }
    }
  }

  Patched<void> merge(Json patch) {
    for (const Json& value : patch) {
      if (auto done = obey_directive(value); !done) return done;
    }
    for (Json& value : patch) {
      if (value.contains("$patch")) continue;
      if (auto keyed = check_keys(value); !keyed) return keyed;
      const auto [entry, is_new] =
          positions_.try_emplace(schema::item_identity(node_, value), items_.size());
      if (is_new) items_.emplace_back();
      Item& item = items_[entry->second];
      if (!item.rank) item.rank = ranked_++;
      if (node_.list_type == ListType::set) {
        item.value = std::move(value);
      } else if (auto done = merge_object(*node_.items, item.value, std::move(value)); !done) {
        return done;
      }
    }
    return {};
  }

  void set_order(const Json& order) {
    for (Item& item : items_) item.rank.reset();
    for (const Json& value : order) {
      const auto found = positions_.find(schema::item_identity(node_, value));
      if (found != positions_.end()) items_[found->second].rank = ranked_++;
    }
  }

  // The items that the patch names follow its order. Each of the others stays ahead of the named
  // ones that it was ahead of.
  Json finish() && {
    std::erase_if(items_, [](const Item& item) { return item.deleted; });
    std::ranges::sort(items_, {}, [](const Item& item) {
      return std::tuple(item.rank, !item.stored_at, item.stored_at);
    });
    const std::ranges::subrange named(
        std::ranges::partition_point(items_, [](const Item& item) { return !item.rank; }),
        items_.end());
    Json list = Json::array();
    auto other = items_.begin();
    for (Item& item : named) {
      for (; other != named.begin() && other->stored_at < item.stored_at; ++other) {
        list.push_back(std::move(other->value));
      }
      list.push_back(std::move(item.value));
    }
    for (; other != named.begin(); ++other) list.push_back(std::move(other->value));
    return list;
  }

 private:
  struct Item {
    Json value;
    std::optional<std::size_t> stored_at = std::nullopt;
    std::optional<std::size_t> rank = std::nullopt;
    bool deleted = false;
  };

  [[nodiscard]] Patched<void> check_keys(const Json& value) const {
    if (node_.list_type == ListType::set || schema::item_identity(node_, value) != "{}") return {};
    return bad_patch("a list item does not contain declared merge key: " + node_.list_keys.front());
  }

  Patched<void> obey_directive(const Json& value) {
    const Json* directive = schema::find_field(&value, "$patch");
    if (directive == nullptr) return {};
    if (*directive == "replace") {
      items_.clear();
      positions_.clear();
      return {};
    }
    if (*directive != "delete") return unknown_directive(*directive);
    if (const auto found = positions_.extract(schema::item_identity(node_, value))) {
      items_[found.mapped()].deleted = true;
    }
    return check_keys(value);
  }

  const Node& node_;
  std::vector<Item> items_;
  absl::flat_hash_map<std::string, std::size_t> positions_;
  std::size_t ranked_ = 0;
};

Patched<void> merge_field(const Node& node, Json& target, Json patch, const Json* order) {
  if (patch.is_object()) return merge_object(node, target, std::move(patch));
  if (!patch.is_array() || node.list_type == ListType::atomic) {
    target = std::move(patch);
    return {};
  }
  MergedList list(node, std::move(target));
  if (auto done = list.merge(std::move(patch)); !done) return done;
  if (order != nullptr) list.set_order(*order);
  target = std::move(list).finish();
  return {};
}

absl::flat_hash_set<std::string> texts_of(const Json& list) {
  absl::flat_hash_set<std::string> texts;
  for (const Json& value : list) texts.insert(schema::to_text(value));
  return texts;
}

Patched<void> retain_keys(Json& target, const Json& patch, const Json& keys) {
  const auto kept = texts_of(keys);
  const auto is_dropped = [&](const auto& field) {
    return !kept.contains(schema::to_text(field.first));
  };
  for (const auto& field : patch.get_ref<const Json::object_t&>()) {
    if (!field.first.starts_with('$') && !field.second.is_null() && is_dropped(field)) {
      return bad_patch(fmt::format("the patch sets {}, which $retainKeys leaves out", field.first));
    }
  }
  std::erase_if(target.get_ref<Json::object_t&>(), is_dropped);
  return {};
}

// Moves the directives that concern lists and keys out of `patch`.
Patched<Json> take_directives(Json& patch) {
  Json directives = Json::object();
  auto& fields = patch.get_ref<Json::object_t&>();
  for (auto field = fields.begin(); field != fields.end();) {
    const auto current = field++;
    const std::string& name = current->first;
    if (name == "$retainKeys" || name.starts_with(order_directive) ||
        name.starts_with(delete_directive)) {
      if (!current->second.is_array()) return bad_patch(name + " must be a list");
      directives.get_ref<Json::object_t&>().insert(fields.extract(current));
    }
  }
  return directives;
}

Patched<void> obey_directives(const Node& node, Json& target, Json& patch, const Json& directives) {
  for (const auto& [name, list] : directives.get_ref<const Json::object_t&>()) {
    if (name == "$retainKeys") {
      if (auto done = retain_keys(target, patch, list); !done) return done;
      continue;
    }
    const std::string field = name.substr(name.find('/') + 1);
    const auto stored = target.find(field);
    if (stored == target.end() || !stored->is_array()) continue;
    if (name.starts_with(delete_directive)) {
      const auto gone = texts_of(list);
      std::erase_if(stored->get_ref<Json::array_t&>(),
                    [&](const Json& value) { return gone.contains(schema::to_text(value)); });
    } else if (const Node* declared = node.field(field);
               declared != nullptr && declared->list_type != ListType::atomic) {
      patch.emplace(field, Json::array());  // an order applies even where nothing else changes
    }
  }
  return {};
}

Patched<void> merge_object(const Node& node, Json& target, Json patch) {
  if (!target.is_object()) target = Json::object();
  if (const auto directive = patch.find("$patch"); directive != patch.end()) {
    if (*directive != "replace" && *directive != "delete") return unknown_directive(*directive);
    if (*directive == "delete") patch.clear();
    patch.erase("$patch");
    target = std::move(patch);
    return {};
  }
  const auto directives = take_directives(patch);
  if (!directives) return tl::unexpected(directives.error());
  if (auto done = obey_directives(node, target, patch, *directives); !done) return done;

  for (auto& [name, value] : patch.get_ref<Json::object_t&>()) {
    if (value.is_null()) {
      target.erase(name);
      continue;
    }
    // As in Kubernetes, a directive for an absent object leaves it absent.
    if (value.contains("$patch") && !target.contains(name)) continue;
    const Node* declared = node.field(name);
    const Json* order = schema::find_field(&*directives, std::string(order_directive) + name);
    auto done = merge_field(declared != nullptr ? *declared : schema::free_node(), target[name],
                            std::move(value), order);
    if (!done) return done;
  }
  return {};
}

}  // namespace

Patched<void> strategic_patch(Json& target, Json patch, const schema::Schema& schema) {
  if (!patch.is_object()) return bad_patch("a strategic merge patch must be an object");
  return merge_object(schema.root(), target, std::move(patch));
}

}  // namespace keelson::patch
