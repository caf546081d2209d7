#include "controllers/placement/fleet.h"

#include <algorithm>
#include <set>
#include <utility>

namespace keelson::placement {
namespace {

namespace types = resource::types;

Labels labels_of(const Json& object) {
  return controllers::decode_fields<Labels>(resource::member(object, "metadata", "labels"))
      .value_or(Labels());
}

bool is_chosen(const ClusterObjects& rule, const std::string& name, const Labels& labels) {
  return std::ranges::count(rule.names, name) > 0 || any_matches(rule.selectors, labels);
}

Json secret_stand_in(const ObjectKey& key) {
  return {{"apiVersion", "v1"},
          {"kind", "Secret"},
          {"metadata", {{"namespace", key.ns}, {"name", key.name}}}};
}

}  // namespace

// Keelson's own cluster-scoped kinds describe the hub and its fleet, which is no site's business.
bool can_travel(const resource::KindInfo& kind) {
  return kind.type != types::events() && (kind.namespaced || kind.type.group != own_group);
}

bool concerns_fleet(const resource::KindInfo& kind) {
  return can_travel(kind) || kind.type == controllers::type_of<Location>() ||
         kind.type == controllers::type_of<Placement>();
}

Result<> Fleet::apply(const KindPtr& kind, Json object, bool gone) {
  // Nothing on the hub may ever clear a finalizer in an inert namespace, so none delays the sites.
  // A definition stays for as long as its objects do.
  gone = gone || (resource::is_being_deleted(object) && kind->type != types::definitions());
  if (kind->type == controllers::type_of<Location>())
    return apply_location(std::move(object), gone);
  if (kind->type == controllers::type_of<Placement>()) {
    return apply_placement(std::move(object), gone);
  }
  if (kind->type == types::namespaces()) {
    KEELSON_TRY(apply_namespace(object, gone));
    object.erase("spec");
  }
  if (can_travel(*kind)) apply_item(*kind, std::move(object), gone);
  return {};
}

Result<> Fleet::apply_location(Json object, bool gone) {
  KEELSON_LET(location, controllers::decode<Location>(std::move(object)));
  if (gone) {
    locations_changed_ |= locations_.erase(location.metadata.name) > 0;
    return {};
  }
  Destination& known = locations_[location.metadata.name];
  const controllers::Metadata& was = known.metadata;
  const controllers::Metadata& now = location.metadata;
  if (was.uid == now.uid && was.generation == now.generation && was.labels == now.labels &&
      known.silence == location.spec.silence) {
    return {};
  }
  known = {std::move(location.metadata), location.spec.silence, known.bundle, std::nullopt};
  locations_changed_ = true;
  return {};
}

Result<> Fleet::apply_placement(Json object, bool gone) {
  KEELSON_LET(placement, controllers::decode<Placement>(std::move(object)));
  if (gone) {
    placements_.erase(placement.metadata.name);
  } else {
    Binding& known = placements_[placement.metadata.name];
    if (known.generation == placement.metadata.generation && known.spec == placement.spec)
      return {};
    known.generation = placement.metadata.generation;
    known.spec = std::move(placement.spec);
  }
  loads_changed_ = selectors_changed_ = true;
  return {};
}

Result<> Fleet::apply_namespace(const Json& object, bool gone) {
  const std::string name(resource::name_of(object));
  if (name == "default") id_ = gone ? "" : resource::uid_of(object);
  loads_changed_ = true;
  if (gone) {
    spaces_.erase(name);
    return {};
  }
  Space space{labels_of(object), resource::is_inert(object)};
  const auto known = spaces_.find(name);
  if (known != spaces_.end() && known->second.inert != space.inert) {
    // Only a rewind can do this. The objects of a live namespace were not kept.
    return fail(Code::conflict, "namespace {} has been replaced", name);
  }
  spaces_[name] = std::move(space);
  return {};
}

void Fleet::apply_item(const resource::KindInfo& kind, Json object, bool gone) {
  ObjectKey name = ObjectKey::of(kind.type, object);
  const auto space = spaces_.find(name.ns);
  if (gone || (space != spaces_.end() && !space->second.inert)) {
    const auto held = items_.find(name.ns);
    if (held == items_.end()) return;
    loads_changed_ |= held->second.erase(name.text()) > 0;
    if (held->second.empty()) items_.erase(held);
    return;
  }
  Labels labels = labels_of(object);
  Envelope envelope = Envelope::around(std::move(object));
  Parcel parcel = Parcel::pack(name.text(), envelope);
  ItemPtr& item = items_[name.ns][parcel.key];
  if (item && item->digest == parcel.digest) return;
  Json shown = name.is(types::secrets()) ? secret_stand_in(name) : std::move(envelope.object);
  item = std::make_shared<const Item>(Item{std::move(parcel), std::move(name), std::move(labels),
                                           envelope.generation, std::move(shown)});
  loads_changed_ = true;
}

ItemPtr Fleet::cluster_item(const resource::Type& type, const std::string& name) const {
  const auto all = items_.find({});
  if (all == items_.end()) return nullptr;
  const auto found = all->second.find(ObjectKey{type.qualified_name(), {}, name}.text());
  return found == all->second.end() ? nullptr : found->second;
}

void Fleet::select_namespace(const std::string& name, bool with_contents, Load& load) const {
  if (!spaces_.at(name).inert) {
    load.run_by_hub.push_back(fmt::format(
        "namespace {} is not sent, since the hub itself runs what it holds: put workloads in a "
        "namespace that is created with the label {}=true",
        name, resource::inert_label));
    return;
  }
  load.items.push_back(cluster_item(types::namespaces(), name));
  const auto contents = items_.find(name);
  if (!with_contents || contents == items_.end()) return;
  for (const auto& [key, item] : contents->second) load.items.push_back(item);
}

void Fleet::select_cluster_objects(const ClusterObjects& rule, const std::vector<KindPtr>& kinds,
                                   Load& load) const {
  const std::string resource = resource::Type{rule.group, {}, rule.resource}.qualified_name();
  const auto kind = std::ranges::find_if(kinds, [&](const KindPtr& one) {
    return !one->namespaced && one->type.group == rule.group && one->type.plural == rule.resource;
  });
  if (kind == kinds.end()) return load.unknown.push_back(resource);
  if (!can_travel(**kind)) {
    return load.run_by_hub.push_back(resource + " are not sent, since they belong to the hub");
  }
  const auto all = items_.find({});
  if (all == items_.end()) return;
  const size_t before = load.items.size();
  const bool are_namespaces = (*kind)->type == types::namespaces();
  for (auto at = all->second.lower_bound(resource + "/");
       at != all->second.end() && at->second->name.resource == resource; ++at) {
    const ItemPtr& item = at->second;
    if (!is_chosen(rule, item->name.name, item->labels)) continue;
    are_namespaces ? select_namespace(item->name.name, false, load) : load.items.push_back(item);
  }
  // A kind with no stored definition is part of the hub's program, and so has a controller here.
  const bool is_built_in = !are_namespaces && (*kind)->type != types::definitions() &&
                           !cluster_item(types::definitions(), resource);
  if (is_built_in && load.items.size() > before) {
    load.run_by_hub.push_back(resource +
                              " are sent, but the hub's own controller acts on them too");
  }
}

Load Fleet::select(const std::string& name, const Placement::Spec& spec,
                   const std::vector<KindPtr>& kinds) const {
  Load load{.placement = name};
  for (const auto& [ns, space] : spaces_) {
    if (any_matches(spec.namespaces, space.labels)) select_namespace(ns, true, load);
  }
  for (const ClusterObjects& rule : spec.cluster_objects) select_cluster_objects(rule, kinds, load);
  std::set<std::string> resources;
  for (const ItemPtr& item : load.items) resources.insert(item->name.resource);
  for (const std::string& resource : resources) {
    if (ItemPtr definition = cluster_item(types::definitions(), resource)) {
      load.items.push_back(std::move(definition));
    }
  }
  sort_items(load.items);
  return load;
}

void Fleet::bind_locations() {
  std::map<std::vector<LoadPtr>, BundlePtr> used;
  for (auto& [name, location] : locations_) {
    if (selectors_changed_ || !location.placements) {
      location.placements.emplace();
      for (const auto& [placement, binding] : placements_) {
        if (!any_matches(binding.spec.locations, location.metadata.labels)) continue;
        location.placements->push_back(placement);
      }
    }
    std::vector<LoadPtr> loads;
    loads.reserve(location.placements->size());
    for (const std::string& one : *location.placements) loads.push_back(placements_.at(one).load);
    BundlePtr& bundle = used[loads];
    if (!bundle) {
      const auto earlier = bundles_.find(loads);
      bundle = earlier != bundles_.end() ? earlier->second : Bundle::of(std::move(loads));
    }
    location.bundle = bundle;
  }
  bundles_ = std::move(used);
}

bool Fleet::resolve(const std::vector<KindPtr>& kinds) {
  if (!loads_changed_ && !locations_changed_) return false;
  if (loads_changed_) {
    for (auto& [name, binding] : placements_) {
      Load load = select(name, binding.spec, kinds);
      if (binding.load && *binding.load == load) continue;
      binding.load = std::make_shared<const Load>(std::move(load));
    }
  }
  bind_locations();
  loads_changed_ = selectors_changed_ = locations_changed_ = false;
  return true;
}

}  // namespace keelson::placement
