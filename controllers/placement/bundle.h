// controllers/placement/bundle.h: sets of objects on the hub. All are immutable and shared: a body
// is held once, and so is the list of all sites that match the same Placements.
#pragma once
#include <absl/functional/function_ref.h>

#include <memory>
#include <string>
#include <vector>

#include "controllers/placement/kinds.h"

namespace keelson::placement {

// An object that can travel.
struct Item : Parcel {
  ObjectKey name;
  Labels labels;
  int64_t generation = 0;
  Json shown;  // What a summary may read: the body, but of a Secret only the name.
};

using ItemPtr = std::shared_ptr<const Item>;
using Items = std::vector<ItemPtr>;  // Ordered by key.

// Null if there is none.
[[nodiscard]] const Item* find_item(const Items& items, std::string_view key);
// Orders them, and drops repeats.
void sort_items(Items& items);
// Visits each key whose item differs. One of the two is null if the key is only on the other side.
void each_difference(const Items& before, const Items& after,
                     absl::FunctionRef<void(const ItemPtr& old, const ItemPtr& now)> visit);

// What one Placement sends.
struct Load {
  std::string placement;
  Items items;
  std::vector<std::string> run_by_hub;  // Sentences on what it selects that the hub itself runs.
  std::vector<std::string> unknown;     // The resources that it names, and that are not served.

  bool operator==(const Load&) const = default;
};

using LoadPtr = std::shared_ptr<const Load>;

// What one site gets.
struct Bundle {
  std::vector<LoadPtr> loads;  // Ordered by Placement.
  Items items;
  Digest sum = 0;
  uint64_t membership = 0;  // Changes with which Placement sends which key.
  bool is_too_large = false;

  [[nodiscard]] static std::shared_ptr<const Bundle> of(std::vector<LoadPtr> loads);
};

using BundlePtr = std::shared_ptr<const Bundle>;

}  // namespace keelson::placement
