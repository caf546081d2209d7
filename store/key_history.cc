#include "store/key_history.h"

#include <algorithm>

namespace keelson::store {

size_t KeyHistory::count_through(Revision revision) const {
  const auto all = versions();
  return static_cast<size_t>(std::ranges::upper_bound(all, revision, {}, &Version::revision) -
                             all.begin());
}

size_t KeyHistory::count_dead(Horizon horizon) const {
  // The floor's own events stay, since a watch may start there.
  const size_t below = count_through(horizon.floor.previous());
  if (below == 0) return 0;
  const auto all = versions();
  const Version& last = all[below - 1];
  const bool replaced = below < all.size() && all[below].revision == horizon.floor;
  return replaced || (last.erased && last.revision <= horizon.saved) ? below : below - 1;
}

void KeyHistory::push(Version version, KeyState state) {
  invariant(version.position() > latest_.position(), "a key's revisions rise");
  if (all_) {
    all_->push_back(version);
  } else {
    all_ = std::make_unique<std::vector<Version>>(std::initializer_list{latest_, version});
  }
  latest_ = version;
  state_ = state;
}

void KeyHistory::pop(KeyState state) {
  all_->pop_back();
  latest_ = all_->back();
  state_ = state;
  if (all_->size() == 1) all_.reset();
}

void KeyHistory::drop_oldest(size_t count) {
  if (count == 0) return;
  all_->erase(all_->begin(), all_->begin() + static_cast<ptrdiff_t>(count));
  if (all_->size() == 1) {
    all_.reset();
  } else if (all_->size() < all_->capacity() / 4) {
    all_->shrink_to_fit();
  }
}

}  // namespace keelson::store
