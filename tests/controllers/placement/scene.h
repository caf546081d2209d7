// tests/controllers/placement/scene.h: a fleet and its sites with no store, and a store that serves
// a hub's kinds.
#pragma once
#include <gmock/gmock.h>

#include "controllers/hub/hub.h"
#include "controllers/placement/sites.h"
#include "controllers/testkit/scratch_store.h"
#include "tests/support/check.h"
#include "tests/support/fleet/manifests.h"

namespace keelson::placement {

namespace make = test::fleet;
using resource::member;
using test::must;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

inline KindPtr kind_for(const Json& object) {
  const std::string kind = object["kind"];
  const controllers::OwnerReference named{.api_version = object["apiVersion"]};
  std::string plural = kind + "s";
  for (char& letter : plural) letter = static_cast<char>(std::tolower(letter));
  return std::make_shared<const resource::KindInfo>(
      resource::KindInfo{.type = {std::string(named.group()), "v1", plural},
                         .kind = kind,
                         .namespaced = !resource::namespace_of(object).empty()});
}

inline resource::Ref ref_for(const Json& object) {
  return resource::ref_to(kind_for(object)->type, object);
}

inline resource::Write put(const Json& object) {
  return resource::Write::apply(kind_for(object)->type, object, "test", true);
}

inline std::vector<std::string> keys_of(const Items& items) {
  std::vector<std::string> keys;
  keys.reserve(items.size());
  for (const ItemPtr& item : items) keys.push_back(item->key);
  return keys;
}

inline std::unique_ptr<controllers::ScratchStore> open_hub_store() {
  return must(controllers::ScratchStore::open(
      {.builtin_definitions = hub::definitions(), .checks = hub::checks()}));
}

struct Scene {
  Scene() {
    Json first = make::name_space("default", false);
    first["metadata"]["uid"] = "this-hub";
    apply({first});
  }

  void apply(const std::vector<Json>& objects, bool gone = false) {
    for (const Json& object : objects) {
      kinds.push_back(kind_for(object));
      must(fleet.apply(kinds.back(), object, gone));
    }
    fleet.resolve(kinds);
    sites.follow(fleet, now);
  }

  [[nodiscard]] const Site& site(const std::string& name) const { return sites.all().at(name); }
  [[nodiscard]] std::vector<std::string> keys_at(const std::string& name) const {
    return keys_of(site(name).bundle->items);
  }

  [[nodiscard]] Report applied(const std::string& name, const std::string& key,
                               const Json& status) const {
    return {.digest = find_item(site(name).bundle->items, key)->digest,
            .state = State::applied,
            .ready = true,
            .status = status.dump()};
  }
  void report(const std::string& name, std::map<std::string, Report> changed) {
    const bool first = site(name).session == 0;
    must(sites.hear(name, {fleet.id(), 1, first, true, std::move(changed), {}}, now));
  }

  std::vector<KindPtr> kinds;
  Fleet fleet;
  Sites sites;
  Instant now;
};

}  // namespace keelson::placement
