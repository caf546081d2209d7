#include "controllers/runtime/overlay.h"

namespace keelson::controllers {

const Cache& Overlay::view_of(const Cache& real) const {
  const auto copy = copies_.find(&real);
  return copy == copies_.end() ? real : *copy->second;
}

const std::map<Key, ObjectPtr>& Overlay::changed(const resource::Type& type) const {
  static const std::map<Key, ObjectPtr> none;
  const auto found = changed_.find(type.qualified_name());
  return found == changed_.end() ? none : found->second;
}

std::vector<Overlay::Effect> Overlay::put(const Object& object, bool gone) {
  const resource::Type& type = object.kind->type;
  changed_[type.qualified_name()][object.metadata.key()] =
      gone ? nullptr : std::make_shared<const Object>(object);
  changes_ = changes_.next();

  std::vector<Effect> effects;
  const Informers::Caches caches = informers_.all();
  for (const Cache* real : *caches) {
    if (!real->is_of(type)) continue;
    std::unique_ptr<Cache>& copy = copies_[real];
    if (!copy) copy = real->clone();
    Update update{object, gone || !real->selects(object.to_json()), changes_};
    update.object.kind = real->kind();
    for (Applied& applied : copy->apply_written(std::move(update))) {
      effects.push_back({real, std::move(applied.change)});
    }
  }
  return effects;
}

}  // namespace keelson::controllers
