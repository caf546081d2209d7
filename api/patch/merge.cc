#include "api/patch/merge.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "api/schema/path.h"

namespace keelson::patch {
namespace {

void check_config_value(const schema::Node& node, const Json& value, const schema::Path& path,
                        schema::Causes& causes);

void check_config_fields(const schema::Node& node, const Json& object, const schema::Path& path,
                         schema::Causes& causes) {
  const bool open = node.keeps_unknown || (node.properties.empty() && !node.resource);
  for (const auto& [name, child] : object.get_ref<const Json::object_t&>()) {
    if (const schema::Node* declared = node.field(name)) {
      check_config_value(*declared, child, path.field(name), causes);
    } else if (!open && causes.size() < schema::max_causes) {
      causes.push_back(schema::forbidden(path.field(name).text(), "field not declared in schema"));
    }
  }
}

void check_config_items(const schema::Node& node, const Json& list, const schema::Path& path,
                        schema::Causes& causes) {
  absl::flat_hash_set<std::string> seen;
  for (std::size_t i = 0; i < list.size() && causes.size() < schema::max_causes; ++i) {
    check_config_value(*node.items, list[i], path.item(i), causes);
    if (node.list_type == schema::ListType::atomic) continue;
    const auto [identity, is_new] = seen.insert(schema::item_identity(node, list[i]));
    if (list[i].is_null() || (node.list_type == schema::ListType::map && *identity == "{}")) {
      causes.push_back(schema::required(path.item(i).text(), "an item of this list needs its key"));
    } else if (!is_new) {
      causes.push_back(
          schema::duplicate(path.item(i).text(), Json::parse(*identity, nullptr, false)));
    }
  }
}

void check_config_value(const schema::Node& node, const Json& value, const schema::Path& path,
                        schema::Causes& causes) {
  if (value.is_null() || causes.size() >= schema::max_causes) return;
  if (!schema::has_type(value, node)) {
    const auto wanted = node.int_or_string ? "integer,string" : schema::type_name(node.type);
    causes.push_back(schema::wrong_type(path.cause_field(),
                                        schema::type_name(schema::type_of(value)),
                                        fmt::format("must be of type {}", wanted)));
  } else if (value.is_object()) {
    check_config_fields(node, value, path, causes);
  } else if (value.is_array() && node.items) {
    check_config_items(node, value, path, causes);
  }
}

// Items that the configuration names take its order. The others keep their place after the shared
// item that they followed.
void merge_config_items(const schema::Node& node, Json::array_t& live, Json::array_t config) {
  absl::flat_hash_map<std::string, std::size_t> config_positions;
  for (std::size_t i = 0; i < config.size(); ++i) {
    config_positions.emplace(schema::item_identity(node, config[i]), i);
  }
  std::vector<std::optional<std::size_t>> in_config(live.size());
  std::vector<std::optional<std::size_t>> in_live(config.size());
  for (std::size_t i = 0; i < live.size(); ++i) {
    const auto found = config_positions.find(schema::item_identity(node, live[i]));
    if (found == config_positions.end()) continue;
    in_config[i] = found->second;
    if (!in_live[found->second]) in_live[found->second] = i;
  }

  Json::array_t merged;
  std::size_t next_live = 0;
  const auto take_live_until = [&](std::size_t shared) {
    for (; next_live < live.size() && in_config[next_live] != shared; ++next_live) {
      if (!in_config[next_live]) merged.push_back(std::move(live[next_live]));
    }
  };
  std::size_t next_shared = 0;
  for (std::size_t i = 0; i < config.size(); ++i) {
    while (next_shared < config.size() && (next_shared < i || !in_live[next_shared])) ++next_shared;
    take_live_until(next_shared);
    merged.push_back(in_live[i] ? std::move(live[*in_live[i]]) : Json());
    merge_config(*node.items, merged.back(), std::move(config[i]));
  }
  take_live_until(config.size());
  live = std::move(merged);
}

// Returns whether the whole of `child` is to go. Owning a part of a declared field keeps the field;
// an item or a key of a map is kept only by those who own it as such.
bool abandon_child(const schema::Node& node, Json& child, const std::string& step, bool declared,
                   const FieldSet& abandoned, const std::vector<const FieldSet*>& owned) {
  const FieldSet* given_up = schema::find_field(&abandoned, step);
  if (given_up == nullptr) return false;
  std::vector<const FieldSet*> owned_below;
  for (const FieldSet* set : owned) {
    if (const FieldSet* below = schema::find_field(set, step)) owned_below.push_back(below);
  }
  const auto covers = [&](const FieldSet* set) { return declared || holds_itself(*set); };
  if (&node != &schema::metadata_node() && covers(given_up) &&
      std::ranges::none_of(owned_below, covers)) {
    return true;
  }
  remove_abandoned(node, child, *given_up, owned_below);
  return false;
}

}  // namespace

schema::Causes check_config(const schema::Node& root, const Json& config) {
  schema::Causes causes;
  check_config_value(root, config, {}, causes);
  return causes;
}

void merge_config(const schema::Node& node, Json& live, Json config) {
  const Parts parts = parts_of(node, live);
  // A null stands for no parts, and takes none away.
  if (config.is_null() && parts != Parts::none && !live.empty()) return;
  if (parts == Parts::none || parts != parts_of(node, config)) {
    live = std::move(config);
  } else if (parts == Parts::items) {
    merge_config_items(node, live.get_ref<Json::array_t&>(),
                       std::move(config.get_ref<Json::array_t&>()));
  } else {
    for (auto& [name, child] : config.get_ref<Json::object_t&>()) {
      merge_config(field_node(node, name), live[name], std::move(child));
    }
  }
}

void remove_abandoned(const schema::Node& node, Json& value, const FieldSet& abandoned,
                      const std::vector<const FieldSet*>& owned) {
  const Parts parts = parts_of(node, value);
  if (parts == Parts::fields) {
    auto& fields = value.get_ref<Json::object_t&>();
    for (auto field = fields.begin(); field != fields.end();) {
      auto& [name, child] = *field;
      const bool goes = abandon_child(field_node(node, name), child, field_step(name),
                                      node.named_field(name) != nullptr, abandoned, owned);
      field = goes ? fields.erase(field) : std::next(field);
    }
  } else if (parts == Parts::items) {
    Json kept = Json::array();
    for (Json& item : value) {
      if (!abandon_child(*node.items, item, item_step(node, item), false, abandoned, owned)) {
        kept.push_back(std::move(item));
      }
    }
    value = std::move(kept);
  }
}

}  // namespace keelson::patch
