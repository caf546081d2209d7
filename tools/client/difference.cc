#include "tools/client/difference.h"

#include <algorithm>
#include <set>
#include <utility>

#include "tools/client/record.h"

namespace keelson::cli {
namespace {

// Another manager, and what it owns of the present field: a part of `fieldsV1`.
struct Claim {
  std::string manager;
  const Json* fields;
};

// One field in each of the versions.
struct Versions {
  std::string path;
  const Json& config;
  const Json& applied;
  const Json& live;
  const Json& wanted;
  std::vector<Claim> claims;
  bool is_item = false;  // Of a list.
};

// Whether the items of a list can be told apart by their names.
bool is_named_list(const Json& value) {
  if (value.is_null()) return true;
  std::set<std::string_view> names;
  return value.is_array() && std::all_of(value.begin(), value.end(), [&](const Json& item) {
           const std::string_view name = resource::text_of(resource::member(item, "name"));
           return !name.empty() && names.insert(name).second;
         });
}

std::vector<std::string> part_names(const Json& value) {
  std::vector<std::string> names;
  if (!value.is_structured()) return names;
  for (const auto& part : value.items()) {
    names.emplace_back(value.is_array() ? resource::text_of(resource::member(part.value(), "name"))
                                        : std::string_view(part.key()));
  }
  return names;
}

// The order of a list can matter, so a list whose items change places is shown whole.
bool keeps_its_order(const Json& live, const Json& wanted) {
  const auto shared = [](const Json& list, const Json& other) {
    std::vector<std::string> names = part_names(list);
    const std::vector<std::string> others = part_names(other);
    const std::set<std::string> present(others.begin(), others.end());
    std::erase_if(names, [&](const std::string& name) { return !present.contains(name); });
    return names;
  };
  return shared(live, wanted) == shared(wanted, live);
}

const Json& part_named(const Json& value, const std::string& name) {
  if (value.is_array()) {
    for (const Json& item : value) {
      if (resource::member(item, "name") == name) return item;
    }
  }
  return resource::member(value, name);
}

// Whether `live` is `applied`, but for what the server fills in.
bool still_holds(const Json& applied, const Json& live) {
  if (applied.is_null() || is_elided(applied)) return true;
  if (applied.is_array()) {
    return live.is_array() &&
           std::equal(applied.begin(), applied.end(), live.begin(), live.end(), still_holds);
  }
  if (!applied.is_object()) return applied == live;
  for (const auto& part : applied.items()) {
    if (!still_holds(part.value(), resource::member(live, part.key()))) return false;
  }
  return true;
}

class Comparison {
 public:
  Comparison(bool has_record, bool is_secret) : has_record_(has_record), is_secret_(is_secret) {}

  void compare(const Versions& field) {
    const Json& live = field.live;
    const Json& wanted = field.wanted;
    const auto is_map = [](const Json& value) { return value.is_object() || value.is_null(); };
    const bool has_parts = !live.empty() || !wanted.empty();
    if (has_parts && is_map(live) && is_map(wanted)) return compare_parts(field, false);
    if (has_parts && is_named_list(live) && is_named_list(wanted) &&
        keeps_its_order(live, wanted)) {
      return compare_parts(field, true);
    }
    compare_whole(field);
  }

  std::vector<FieldChange> take() { return std::move(changes_); }

 private:
  void compare_parts(const Versions& field, bool list) {
    std::vector<std::string> names = part_names(field.wanted);
    const std::set<std::string> staying(names.begin(), names.end());
    for (std::string& name : part_names(field.live)) {
      if (!staying.contains(name)) names.push_back(std::move(name));
    }
    if (!list) std::ranges::sort(names);
    for (const std::string& name : names) {
      if (field.path == "metadata" && (name == "finalizers" || name == "ownerReferences") &&
          resource::member(field.live, name) == resource::member(field.wanted, name)) {
        continue;  // Controllers add these, which is no drift.
      }
      // The path of a list's item already has its name.
      if (field.is_item && name == "name" && names.size() > 1) continue;
      compare({.path = part_path(field.path, name, list),
               .config = part_named(field.config, name),
               .applied = part_named(field.applied, name),
               .live = part_named(field.live, name),
               .wanted = part_named(field.wanted, name),
               .claims =
                   claims_on(field.claims, list ? "k:" + Json{{"name", name}}.dump() : "f:" + name),
               .is_item = list});
    }
  }

  void compare_whole(const Versions& field) {
    FieldChange change{field.path, is_elided(field.applied) ? Json() : field.applied, field.live,
                       field.wanted};
    const bool claimed = has_record_ && !field.claims.empty();
    if (field.live == field.wanted) {
      change.kept = claimed && field.config.is_null();
      if (!change.kept) return;
    }
    if (!change.applied.is_null()) {
      change.drift = !still_holds(field.applied, field.live);
    } else {
      // With no value to go by, it is drift if the field has another owner, or was removed.
      change.drift = claimed || (is_elided(field.applied) && field.live.is_null());
    }
    if (change.drift && claimed) change.by = field.claims.back().manager;
    if (is_secret_ && field.path != "type" && !field.path.starts_with("metadata.labels")) {
      for (Json* value : {&change.applied, &change.live, &change.wanted}) {
        if (!value->is_null()) *value = "(hidden)";
      }
    }
    changes_.push_back(std::move(change));
  }

  static std::string part_path(const std::string& path, const std::string& name, bool list) {
    if (list || name.find_first_of(".[] ") != std::string::npos) return path + "[" + name + "]";
    return path.empty() ? name : path + "." + name;
  }

  // An empty claim is one on the whole field, and so on each of its parts.
  static std::vector<Claim> claims_on(const std::vector<Claim>& claims, const std::string& key) {
    std::vector<Claim> narrowed;
    for (const Claim& claim : claims) {
      const Json& fields =
          claim.fields->empty() ? *claim.fields : resource::member(*claim.fields, key);
      if (fields.is_object()) narrowed.push_back({claim.manager, &fields});
    }
    return narrowed;
  }

  bool has_record_;
  bool is_secret_;
  std::vector<FieldChange> changes_;
};

std::vector<Claim> claims_of_others(const Json& live) {
  std::vector<Claim> claims;
  for (const Json& entry : resource::member(live, "metadata", "managedFields")) {
    const std::string_view manager = resource::text_of(resource::member(entry, "manager"));
    const Json& fields = resource::member(entry, "fieldsV1");
    if (manager != apply_manager && !fields.empty())
      claims.push_back({std::string(manager), &fields});
  }
  return claims;
}

}  // namespace

std::vector<FieldChange> three_way(const Named& object, const Json& config, const Json& live,
                                   const Json& wanted) {
  const std::optional<Record> record = read_record(object, live);
  const Json applied = record ? record->config : Json();
  const Json before = declared_part(object, live);
  const Json after = declared_part(object, wanted);
  if (before.empty() && after.empty()) return {};
  Comparison comparison(record.has_value(), object.kind.type == resource::types::secrets());
  comparison.compare({"", config, applied, before, after, claims_of_others(live)});
  return comparison.take();
}

}  // namespace keelson::cli
