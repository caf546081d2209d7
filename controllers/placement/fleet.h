// controllers/placement/fleet.h: works out what each site should hold, from the hub's objects. It
// does no I/O.
#pragma once
#include <map>
#include <string>
#include <vector>

#include "controllers/placement/bundle.h"
#include "controllers/placement/mirror.h"

namespace keelson::placement {

// Whether objects of this kind may be sent to a site.
[[nodiscard]] bool can_travel(const resource::KindInfo& kind);
// Whether a Fleet needs to hear of them.
[[nodiscard]] bool concerns_fleet(const resource::KindInfo& kind);

// A value. Give it every object of one state of the store, or every change up to another, and only
// then call `resolve`: what it does not know of, it takes away from the sites.
class Fleet {
 public:
  struct Destination {
    controllers::Metadata metadata;
    std::chrono::seconds silence{};
    BundlePtr bundle;
    std::optional<std::vector<std::string>> placements;  // Those that match, once worked out.
  };
  struct Binding {
    int64_t generation = 0;
    Placement::Spec spec;
    LoadPtr load;
  };

  // After a failure, start again with a new Fleet.
  [[nodiscard]] Result<> apply(const KindPtr& kind, Json object, bool gone);
  // Brings loads and bundles up to date. False if there was nothing to do.
  bool resolve(const std::vector<KindPtr>& kinds);

  // The uid of the namespace `default`, which is made with a store and never deleted. So it
  // survives a restore and a move to etcd, and no other store has it.
  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] const std::map<std::string, Destination>& locations() const { return locations_; }
  [[nodiscard]] const std::map<std::string, Binding>& placements() const { return placements_; }

 private:
  struct Space {
    Labels labels;
    bool inert = false;
  };

  [[nodiscard]] Result<> apply_location(Json object, bool gone);
  [[nodiscard]] Result<> apply_placement(Json object, bool gone);
  [[nodiscard]] Result<> apply_namespace(const Json& object, bool gone);
  void apply_item(const resource::KindInfo& kind, Json object, bool gone);

  [[nodiscard]] ItemPtr cluster_item(const resource::Type& type, const std::string& name) const;
  [[nodiscard]] Load select(const std::string& name, const Placement::Spec& spec,
                            const std::vector<KindPtr>& kinds) const;
  void select_namespace(const std::string& name, bool with_contents, Load& load) const;
  void select_cluster_objects(const ClusterObjects& rule, const std::vector<KindPtr>& kinds,
                              Load& load) const;
  void bind_locations();

  std::string id_;
  std::map<std::string, Destination> locations_;
  std::map<std::string, Binding> placements_;
  std::map<std::string, Space> spaces_;
  // By namespace, which is empty for the cluster-scoped, and then by key.
  std::map<std::string, std::map<std::string, ItemPtr>> items_;
  std::map<std::vector<LoadPtr>, BundlePtr> bundles_;
  bool loads_changed_ = true;
  bool selectors_changed_ = false;
  bool locations_changed_ = false;
};

}  // namespace keelson::placement
