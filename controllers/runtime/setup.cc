#include "controllers/runtime/setup.h"

#include <algorithm>

namespace keelson::controllers {

void Waker::wake(const Key& key) const {
  if (target_) target_->wake(&key);
}

void Waker::wake_all() const {
  if (target_) target_->wake(nullptr);
}

Input& Input::uncached() {
  is_uncached = true;
  keep = [](const Metadata&) { return false; };
  return *this;
}

Input& Setup::input(const Shape& shape) {
  const auto found = std::ranges::find(inputs, &shape, &Input::shape);
  if (found != inputs.end()) return *found;
  shapes.push_back(&shape);
  return inputs.emplace_back(Input{.kind = shape.info(), .shape = &shape});
}

Input& Setup::watches(Input& input, std::function<std::vector<Key>(const Object&)> related) {
  input.trigger = [earlier = std::move(input.trigger), related = std::move(related)](
                      const Change& change, Wakeups& wakeups) {
    if (earlier) earlier(change, wakeups);
    for (const ObjectPtr& state : {change.before, change.after}) {
      if (!state) continue;
      for (const Key& key : related(*state)) wakeups.wake(key);
    }
  };
  return input;
}

}  // namespace keelson::controllers
