#include "api/patch/field_set.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>
#include <utility>

namespace keelson::patch {
namespace {

using Steps = Json::object_t;

Steps& steps_of(FieldSet& set) { return set.get_ref<Steps&>(); }
const Steps& steps_of(const FieldSet& set) { return set.get_ref<const Steps&>(); }

void add_step(FieldSet& set, std::string step, FieldSet below) {
  if (below.is_null()) return;
  if (set.is_null()) set = FieldSet(Json::value_t::object);
  Steps& steps = steps_of(set);
  steps.emplace_hint(steps.end(), std::move(step), std::move(below));
}

// Completes a node that so far holds only its children.
void mark(FieldSet& set, bool itself) {
  if (set.empty()) {
    set = FieldSet(itself ? Json::value_t::object : Json::value_t::null);
  } else if (itself) {
    steps_of(set).emplace(".", Json::value_t::object);
  }
}

std::string step_text(const std::string& step) {
  const std::string body = step.substr(2);
  if (step[0] == 'f') return "." + body;
  if (step[0] == 'v') return "[=" + body + "]";
  const Json keys = Json::parse(body, nullptr, false);
  std::string text;
  for (const auto& [name, value] : keys.items()) {
    text.append(text.empty() ? "" : ",").append(name).append("=").append(schema::to_text(value));
  }
  return "[" + text + "]";
}

void collect_paths(const FieldSet& set, const std::string& path, std::vector<std::string>& paths) {
  constexpr std::size_t max_shown_bytes = 1024;
  if (holds_itself(set)) paths.push_back(path);
  for (const auto& [step, below] : steps_of(set)) {
    if (step == "." || paths.size() >= schema::max_causes) continue;
    collect_paths(below, path + schema::shorten(step_text(step), max_shown_bytes), paths);
  }
}

// Empty for a step that cannot be read.
std::string respelled(const std::string& step) {
  if (step == "." || step.starts_with("f:")) return step;
  if (!step.starts_with("k:") && !step.starts_with("v:")) return "";
  const auto value = parse_shallow(std::string_view(step).substr(2));
  if (!value || (step[0] == 'k' && !value->is_object())) return "";
  return step.substr(0, 2) + schema::to_text(*value);
}

// Where a walk is, as far as it matters for what can be owned.
enum class Zone { root, metadata, inside, unowned };

Zone zone_below(Zone zone, std::string_view name, Reach reach) {
  if (zone == Zone::inside) return zone;
  if (zone == Zone::metadata) {
    static constexpr std::array<std::string_view, 5> owned{
        "annotations", "finalizers", "generateName", "labels", "ownerReferences"};
    return std::ranges::find(owned, name) != owned.end() ? Zone::inside : Zone::unowned;
  }
  if (name == "status") return reach == Reach::all_but_status ? Zone::unowned : Zone::inside;
  if (reach == Reach::only_status || name == "apiVersion" || name == "kind") return Zone::unowned;
  return name == "metadata" ? Zone::metadata : Zone::inside;
}

FieldSet applied_below(const schema::Node& node, const Json& value, Zone zone, Reach reach,
                       bool itself) {
  FieldSet set;
  const Parts parts = parts_of(node, value);
  if (parts == Parts::fields) {
    for (const auto& [name, child] : steps_of(value)) {
      const Zone below = zone_below(zone, name, reach);
      if (below == Zone::unowned) continue;
      // A declared field that has parts is owned only through them.
      const bool whole = node.named_field(name) == nullptr || (child.is_object() && child.empty());
      add_step(set, field_step(name),
               applied_below(field_node(node, name), child, below, reach, whole));
    }
  } else if (parts == Parts::items) {
    for (const Json& item : value) {
      add_step(set, item_step(node, item), applied_below(*node.items, item, zone, reach, true));
    }
  }
  mark(set, zone == Zone::inside && (itself || parts == Parts::none));
  return set;
}

class Comparison {
 public:
  explicit Comparison(Reach reach) : reach_(reach) {}

  // A null pointer is an absent value.
  Difference run(const schema::Node& node, const Json* old, const Json* next, Zone zone) const {
    const Parts old_parts = old != nullptr ? parts_of(node, *old) : Parts::none;
    const Parts next_parts = next != nullptr ? parts_of(node, *next) : Parts::none;
    const bool both = old != nullptr && next != nullptr;
    Difference difference;
    if (both && old_parts != Parts::fields && *old == *next) return difference;

    const auto with = [](Parts parts, Parts wanted, const Json* value) {
      return parts == wanted ? value : nullptr;
    };
    compare_fields(node, with(old_parts, Parts::fields, old), with(next_parts, Parts::fields, next),
                   zone, difference);
    compare_items(node, with(old_parts, Parts::items, old), with(next_parts, Parts::items, next),
                  difference);
    const bool replaced = both && (old_parts != next_parts || old_parts == Parts::none);
    mark(difference.written, zone == Zone::inside && (old == nullptr || replaced));
    mark(difference.removed, zone == Zone::inside && next == nullptr);
    return difference;
  }

 private:
  static void note(Difference& difference, std::string step, Difference below) {
    if (!below.removed.is_null()) add_step(difference.removed, step, std::move(below.removed));
    add_step(difference.written, std::move(step), std::move(below.written));
  }

  void compare_field(const schema::Node& node, const std::string& name, const Json* old,
                     const Json* next, Zone zone, Difference& difference) const {
    const Zone below = zone_below(zone, name, reach_);
    if (below == Zone::unowned) return;
    Difference found = run(field_node(node, name), old, next, below);
    if (found.written.is_null() && found.removed.is_null()) return;
    note(difference, field_step(name), std::move(found));
  }

  void compare_fields(const schema::Node& node, const Json* old, const Json* next, Zone zone,
                      Difference& difference) const {
    static const Steps none;
    const Steps& olds = old != nullptr ? steps_of(*old) : none;
    const Steps& nexts = next != nullptr ? steps_of(*next) : none;
    auto before = olds.begin();
    auto after = nexts.begin();
    while (before != olds.end() || after != nexts.end()) {
      int order = before == olds.end() ? 1 : -1;
      if (before != olds.end() && after != nexts.end()) order = before->first.compare(after->first);
      compare_field(node, order < 0 ? before->first : after->first,
                    order <= 0 ? &before->second : nullptr, order >= 0 ? &after->second : nullptr,
                    zone, difference);
      if (order <= 0) ++before;
      if (order >= 0) ++after;
    }
  }

  void compare_items(const schema::Node& node, const Json* old, const Json* next,
                     Difference& difference) const {
    if (old == nullptr && next == nullptr) return;
    struct Match {
      const Json* old = nullptr;
      const Json* next = nullptr;
      int gained = 0;  // finalizers may repeat
    };
    absl::flat_hash_map<std::string, Match> matches;
    static const Json none;
    for (const Json& item : old != nullptr ? *old : none) {
      Match& match = matches[item_step(node, item)];
      match.old = &item;
      --match.gained;
    }
    for (const Json& item : next != nullptr ? *next : none) {
      Match& match = matches[item_step(node, item)];
      match.next = &item;
      ++match.gained;
    }
    for (const auto& [step, match] : matches) {
      const bool rewritten = match.next != nullptr && match.gained != 0;
      note(difference, step,
           run(*node.items, rewritten ? nullptr : match.old, match.next, Zone::inside));
    }
  }

  Reach reach_;
};

}  // namespace

bool holds_itself(const FieldSet& set) {
  return set.is_object() && (set.empty() || steps_of(set).contains("."));
}

void unite(FieldSet& set, FieldSet more) {
  if (more.is_null()) return;
  if (set.is_null()) {
    set = std::move(more);
    return;
  }
  const bool itself = holds_itself(set) || holds_itself(more);
  for (auto& [step, below] : steps_of(more)) unite(steps_of(set)[step], std::move(below));
  mark(set, itself);
}

void subtract(FieldSet& set, const FieldSet& less) {
  if (set.is_null() || less.is_null()) return;
  const bool itself = holds_itself(set) && !holds_itself(less);
  Steps& steps = steps_of(set);
  steps.erase(".");
  for (auto step = steps.begin(); step != steps.end();) {
    if (const Json* below = schema::find_field(&less, step->first)) subtract(step->second, *below);
    step = step->second.is_null() ? steps.erase(step) : std::next(step);
  }
  mark(set, itself);
}

FieldSet intersect(const FieldSet& a, const FieldSet& b) {
  FieldSet shared;
  if (a.is_null() || b.is_null()) return shared;
  for (const auto& [step, below] : steps_of(a)) {
    const Json* other = step == "." ? nullptr : schema::find_field(&b, step);
    if (other != nullptr) add_step(shared, step, intersect(below, *other));
  }
  mark(shared, holds_itself(a) && holds_itself(b));
  return shared;
}

std::vector<std::string> paths_of(const FieldSet& set) {
  std::vector<std::string> paths;
  if (!set.is_null()) collect_paths(set, "", paths);
  return paths;
}

bool normalize(FieldSet& set) {
  if (!set.is_object()) return false;
  FieldSet plain;
  for (auto& [step, below] : steps_of(set)) {
    std::string spelling = respelled(step);
    if (spelling.empty() || !normalize(below)) return false;
    if (step != ".") add_step(plain, std::move(spelling), std::move(below));
  }
  mark(plain, holds_itself(set));
  set = std::move(plain);
  return true;
}

std::optional<Json> parse_shallow(std::string_view text) {
  bool too_deep = false;
  const auto watch_depth = [&](int depth, Json::parse_event_t, Json&) {
    too_deep |= std::cmp_greater(depth, max_patched_depth);
    return !too_deep;
  };
  Json value = Json::parse(text, watch_depth, false);
  if (too_deep || value.is_discarded()) return std::nullopt;
  return std::optional<Json>(std::in_place, std::move(value));
}

Parts parts_of(const schema::Node& node, const Json& value) {
  if (value.is_object() && !node.atomic_map) return Parts::fields;
  return value.is_array() && node.list_type != schema::ListType::atomic ? Parts::items
                                                                        : Parts::none;
}

const schema::Node& field_node(const schema::Node& node, std::string_view name) {
  const schema::Node* declared = node.field(name);
  return declared != nullptr ? *declared : schema::free_node();
}

std::string field_step(std::string_view name) { return std::string("f:").append(name); }

std::string item_step(const schema::Node& list, const Json& item) {
  return (list.list_type == schema::ListType::map ? "k:" : "v:") +
         schema::item_identity(list, item);
}

FieldSet applied_fields(const schema::Node& root, const Json& config, Reach reach) {
  return applied_below(root, config, Zone::root, reach, false);
}

Difference compare(const schema::Node& root, const Json* old, const Json& next, Reach reach) {
  return Comparison(reach).run(root, old, &next, Zone::root);
}

}  // namespace keelson::patch
