#include "controllers/placement/bundle.h"

#include <absl/hash/hash.h>

#include <algorithm>

namespace keelson::placement {
namespace {

std::string_view key_of_item(const ItemPtr& item) { return item->key; }

}  // namespace

const Item* find_item(const Items& items, std::string_view key) {
  const auto found = std::ranges::lower_bound(items, key, {}, key_of_item);
  return found != items.end() && (*found)->key == key ? found->get() : nullptr;
}

void sort_items(Items& items) {
  std::ranges::sort(items, {}, key_of_item);
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

void each_difference(const Items& before, const Items& after,
                     absl::FunctionRef<void(const ItemPtr& old, const ItemPtr& now)> visit) {
  auto old = before.begin();
  auto now = after.begin();
  while (old != before.end() && now != after.end()) {
    const int order = *old == *now ? 0 : (*old)->key.compare((*now)->key);
    if (order < 0) {
      visit(*old++, nullptr);
    } else if (order > 0) {
      visit(nullptr, *now++);
    } else {
      if ((*old)->digest != (*now)->digest) visit(*old, *now);
      ++old;
      ++now;
    }
  }
  for (; old != before.end(); ++old) visit(*old, nullptr);
  for (; now != after.end(); ++now) visit(nullptr, *now);
}

BundlePtr Bundle::of(std::vector<LoadPtr> loads) {
  Bundle bundle{.loads = std::move(loads)};
  for (const LoadPtr& load : bundle.loads) {
    bundle.items.insert(bundle.items.end(), load->items.begin(), load->items.end());
    bundle.membership = absl::HashOf(bundle.membership, load->placement);
    for (const ItemPtr& item : load->items) {
      bundle.membership = absl::HashOf(bundle.membership, item->key);
    }
  }
  if (bundle.loads.size() > 1) sort_items(bundle.items);
  size_t bytes = 0;
  for (const ItemPtr& item : bundle.items) {
    bundle.sum ^= item->digest;
    bytes += item->line.size();
  }
  bundle.is_too_large = bytes > max_mailbox_bytes || bundle.items.size() > max_mailbox_objects;
  return std::make_shared<const Bundle>(std::move(bundle));
}

}  // namespace keelson::placement
