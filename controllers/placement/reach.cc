#include "controllers/placement/reach.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <array>

#include "controllers/placement/fleet.h"
#include "controllers/runtime/guarded_call.h"

namespace keelson::placement {
namespace {

using controllers::ObjectName;
using controllers::PlannedStep;

constexpr const char* planner_name = "placement";

ObjectName name_of_proposed(const Json& object) {
  return {std::string(resource::text_of(resource::member(object, "apiVersion"))),
          std::string(resource::text_of(resource::member(object, "kind"))),
          std::string(resource::namespace_of(object)), std::string(resource::name_of(object))};
}

template <typename K>
ObjectName name_as(const std::string& name) {
  const resource::KindInfo& kind = *controllers::shape_of<K>().info();
  return {kind.type.api_version(), kind.kind, {}, name};
}

KindPtr kind_of(const ObjectName& name, const std::vector<KindPtr>& kinds) {
  const controllers::OwnerReference named{.api_version = name.api_version};
  const auto found = std::ranges::find_if(kinds, [&](const KindPtr& kind) {
    return kind->kind == name.kind && kind->type.group == named.group();
  });
  return found == kinds.end() ? nullptr : *found;
}

// Enough of the kind that a proposed definition would bring, to place its objects.
KindPtr kind_defined_by(const Json& definition) {
  const auto text = [&](auto... path) {
    return std::string(resource::text_of(resource::member(definition, "spec", path...)));
  };
  return std::make_shared<const resource::KindInfo>(
      resource::KindInfo{.type = {text("group"), {}, text("names", "plural")},
                         .kind = text("names", "kind"),
                         .namespaced = text("scope") == "Namespaced"});
}

Result<bool> has_placements(resource::Client& client, const controllers::Proposal& proposal) {
  const auto is_placement = [](const Json& object) {
    return kind_of(name_of_proposed(object), {controllers::shape_of<Placement>().info()}) !=
           nullptr;
  };
  if (std::ranges::any_of(proposal.objects, is_placement)) return true;
  KEELSON_LET(stored, client.list(controllers::type_of<Placement>(), {}, {.limit = 1}));
  return !stored.items.empty();
}

Result<> imagine_deletion(resource::Client& client, const ObjectName& name,
                          const std::vector<KindPtr>& kinds, Fleet& fleet) {
  const KindPtr kind = kind_of(name, kinds);
  if (!kind) return {};
  KEELSON_LET(object, client.find({kind->type, name.ns, name.name}));
  if (object) KEELSON_TRY(fleet.apply(kind, std::move(*object), true));
  if (kind->type != resource::types::definitions()) return {};
  for (const KindPtr& defined : kinds) {
    if (defined->type.qualified_name() != name.name) continue;
    KEELSON_LET(objects, client.list(defined->type, {}, {.metadata_only = true}));
    for (Json& one : objects.items) KEELSON_TRY(fleet.apply(defined, std::move(one), true));
  }
  return {};
}

Result<> imagine(resource::Client& client, const controllers::Proposal& proposal,
                 std::vector<KindPtr> kinds, Fleet& fleet) {
  for (const ObjectName& name : proposal.deletions) {
    KEELSON_TRY(imagine_deletion(client, name, kinds, fleet));
  }
  for (const Json& object : proposal.objects) {
    const KindPtr kind = kind_of(name_of_proposed(object), kinds);
    if (!kind) continue;
    if (kind->type == resource::types::definitions()) kinds.push_back(kind_defined_by(object));
    KEELSON_TRY(fleet.apply(kind, object, false));
  }
  fleet.resolve(kinds);
  return {};
}

std::string list_titles(std::vector<std::string> titles) {
  constexpr size_t max_titles = 10;
  const size_t more = titles.size() - std::min(titles.size(), max_titles);
  titles.resize(titles.size() - more);
  if (more > 0) titles.push_back(fmt::format("and {} more", more));
  return absl::StrJoin(titles, ", ");
}

// Without their Location.
std::vector<PlannedStep> steps_between(const Bundle& before, const Bundle& after) {
  enum Verb : size_t { remove, send, update };
  constexpr std::array<std::string_view, 3> verbs{"Remove", "Send", "Update"};
  std::array<std::vector<std::string>, verbs.size()> titles;
  each_difference(before.items, after.items, [&](const ItemPtr& old, const ItemPtr& now) {
    titles[!now ? remove : old ? update : send].push_back((now ? now : old)->name.title());
  });
  std::vector<PlannedStep> steps;
  for (size_t verb = 0; verb < verbs.size(); ++verb) {
    if (titles[verb].empty()) continue;
    steps.push_back(
        {.controller = planner_name,
         .description = fmt::format("{} {}", verbs[verb], list_titles(std::move(titles[verb]))),
         .stage = 1,
         .destructive = verb == remove,
         .blocked = after.is_too_large ? "the site's mailbox would be too large" : ""});
  }
  return steps;
}

void add_step(PlannedStep step, controllers::Preview& preview) {
  preview.truncated = preview.truncated || preview.steps.size() >= controllers::max_preview_steps;
  if (!preview.truncated) preview.steps.push_back(std::move(step));
}

void add_objections(const Fleet& before, const Fleet& after, controllers::Preview& preview) {
  for (const auto& [name, binding] : after.placements()) {
    const auto old = before.placements().find(name);
    for (const std::string& objection : binding.load->run_by_hub) {
      if (old != before.placements().end() &&
          std::ranges::count(old->second.load->run_by_hub, objection) > 0) {
        continue;
      }
      add_step({.controller = planner_name,
                .object = name_as<Placement>(name),
                .description = "Keep what it selects from running on the hub",
                .stage = 1,
                .blocked = objection},
               preview);
    }
  }
}

void add_deliveries(const Fleet& before, const Fleet& after, controllers::Preview& preview) {
  const BundlePtr nothing = Bundle::of({});
  std::map<std::string, std::pair<BundlePtr, BundlePtr>> sites;
  for (const auto& [name, location] : before.locations()) sites[name] = {location.bundle, nothing};
  for (const auto& [name, location] : after.locations()) {
    sites.try_emplace(name, nothing, nothing).first->second.second = location.bundle;
  }
  std::map<std::pair<BundlePtr, BundlePtr>, std::vector<PlannedStep>> known;
  for (const auto& [name, bundles] : sites) {
    const auto [steps, is_new] = known.try_emplace(bundles);
    if (is_new) steps->second = steps_between(*bundles.first, *bundles.second);
    for (PlannedStep step : steps->second) {
      step.object = name_as<Location>(name);
      add_step(std::move(step), preview);
    }
  }
}

}  // namespace

Result<> preview_reach(resource::Client& client, const controllers::Proposal& proposal,
                       controllers::Preview& preview) {
  KEELSON_LET(matters, has_placements(client, proposal));
  if (!matters) return {};
  Fleet before;
  KEELSON_LET(snapshot, read_snapshot(client, {concerns_fleet},
                                      [&](const KindPtr& kind, Json object, bool gone) {
                                        return before.apply(kind, std::move(object), gone);
                                      }));
  before.resolve(snapshot.kinds);
  Fleet after = before;
  // Nothing has checked the form of a proposed object whose kind is not served yet.
  KEELSON_TRY(
      controllers::guarded_call([&] { return imagine(client, proposal, snapshot.kinds, after); }));
  add_objections(before, after, preview);
  add_deliveries(before, after, preview);
  return {};
}

}  // namespace keelson::placement
