#include "controllers/runtime/cache.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "controllers/runtime/context.h"

namespace keelson::controllers {
namespace {

constexpr size_t max_taken_from_base = 64;

std::vector<std::string> owner_uids(const Object& object) {
  std::vector<std::string> uids;
  uids.reserve(object.metadata.owners.size());
  for (const OwnerReference& owner : object.metadata.owners) uids.push_back(owner.uid);
  return uids;
}

}  // namespace

Cache::Cache(KindPtr kind, resource::Selection selection, std::vector<Consumer> consumers)
    : kind_(std::move(kind)),
      selection_(std::move(selection)),
      matcher_(resource::Matcher::parse(selection_).value()),
      consumers_(std::move(consumers)) {
  indexes_.push_back({.name = std::string(owner_index), .values = owner_uids});
  for (const Consumer& consumer : consumers_) {
    keeps_all_ = keeps_all_ || !consumer.input->keep;
    needs_content_ = needs_content_ || !consumer.input->metadata_only;
    for (const auto& [name, values] : consumer.input->indexes) {
      indexes_.push_back({consumer.input, name, values, {}});
    }
  }
}

std::unique_ptr<Cache> Cache::clone() const {
  auto copy = std::make_unique<Cache>(kind_, selection_, consumers_);
  copy->base_ = this;
  return copy;
}

void Cache::take_from_base(const Key& key) {
  const auto take = [this](const Key& taken, const ObjectPtr& object) {
    if (!object) return;
    objects_[taken] = object;
    reindex(taken, nullptr, object.get());
  };
  if (taken_.insert(key).second) take(key, base_->get(key));
  if (taken_.size() <= max_taken_from_base) return;
  for (const ObjectPtr& object : std::exchange(base_, nullptr)->list()) {
    if (!taken_.contains(object->metadata.key())) take(object->metadata.key(), object);
  }
}

std::vector<ObjectPtr> Cache::over_base(std::vector<ObjectPtr> own,
                                        const std::vector<ObjectPtr>& below) const {
  const auto key_of = [](const ObjectPtr& object) { return object->metadata.key(); };
  const auto own_count = std::ssize(own);
  for (const ObjectPtr& object : below) {
    if (!taken_.contains(key_of(object))) own.push_back(object);
  }
  std::ranges::inplace_merge(own, own.begin() + own_count, {}, key_of);
  return own;
}

bool Cache::is_of(const resource::Type& type) const {
  return kind_->type.plural == type.plural && kind_->type.group == type.group;
}

bool Cache::selects(const Json& object) const { return matcher_.matches(object); }

Revision Cache::latest() const {
  const std::lock_guard lock(mutex_);
  return latest_;
}

ObjectPtr Cache::get(const Key& key) const {
  const std::lock_guard lock(mutex_);
  if (base_ != nullptr && !taken_.contains(key)) return base_->get(key);
  const auto found = objects_.find(key);
  return found == objects_.end() ? nullptr : found->second;
}

std::vector<ObjectPtr> Cache::list(std::string_view ns) const {
  if (!kind_->namespaced) ns = {};
  std::vector<ObjectPtr> found;
  const std::lock_guard lock(mutex_);
  for (auto at = objects_.lower_bound(Key{std::string(ns), {}});
       at != objects_.end() && (ns.empty() || at->first.ns == ns); ++at) {
    found.push_back(at->second);
  }
  if (base_ != nullptr) return over_base(std::move(found), base_->list(ns));
  return found;
}

Result<std::vector<ObjectPtr>> Cache::find(const Input& input, std::string_view index,
                                           std::string_view value, size_t limit) const {
  const std::lock_guard lock(mutex_);
  const auto chosen = std::ranges::find_if(indexes_, [&](const Index& one) {
    return one.name == index && (one.input == nullptr || one.input == &input);
  });
  if (chosen == indexes_.end()) {
    return fail(Code::not_found, "{} has no index '{}'; add it in setup", kind_->kind, index);
  }
  std::vector<ObjectPtr> found;
  for (auto at = chosen->entries.lower_bound({std::string(value), Key()});
       at != chosen->entries.end() && at->first == value && found.size() < limit; ++at) {
    found.push_back(objects_.at(at->second));
  }
  if (base_ == nullptr) return found;
  KEELSON_LET(below, base_->find(input, index, value, std::max(limit, limit + taken_.size())));
  found = over_base(std::move(found), below);
  found.resize(std::min(found.size(), limit));
  return found;
}

bool Cache::is_news(const Key& key, Revision revision) const {
  const std::lock_guard lock(mutex_);
  return is_news_locked(key, revision);
}

bool Cache::is_news_locked(const Key& key, Revision revision) const {
  if (revision <= position_) return false;
  const auto written = ahead_.find(key);
  return written == ahead_.end() || revision > written->second;
}

std::vector<Applied> Cache::apply_watched(std::vector<Update> updates, Revision through) {
  std::vector<Applied> applied;
  applied.reserve(updates.size());
  const std::lock_guard lock(mutex_);
  for (Update& update : updates) {
    if (is_news_locked(update.object.metadata.key(), update.revision)) {
      applied.push_back(store(std::move(update)));
    }
  }
  advance(std::max(position_, through));
  return applied;
}

std::vector<Applied> Cache::apply_written(Update update) {
  Key key = update.object.metadata.key();
  const std::lock_guard lock(mutex_);
  if (!is_news_locked(key, update.revision)) return {};
  ahead_[std::move(key)] = update.revision;
  latest_ = std::max(latest_, update.revision);
  return {store(std::move(update))};
}

void Cache::expect_list() {
  const std::lock_guard lock(mutex_);
  ahead_.clear();
  position_ = {};
  latest_ = {};
}

std::vector<Applied> Cache::replace(std::vector<Object> objects, Revision revision) {
  std::vector<Applied> applied;
  absl::flat_hash_set<Key> listed;
  const std::lock_guard lock(mutex_);
  advance(revision);
  for (Object& object : objects) {
    const Key& key = *listed.insert(object.metadata.key()).first;
    if (!ahead_.contains(key)) applied.push_back(store({std::move(object), false, {}}));
  }
  std::vector<ObjectPtr> missing;
  for (const auto& [key, object] : objects_) {
    if (!listed.contains(key) && !ahead_.contains(key)) missing.push_back(object);
  }
  for (const ObjectPtr& object : missing) applied.push_back(store({*object, true, {}}));
  filled_ = true;
  return applied;
}

bool Cache::is_wanted(const Object& object) const {
  return keeps_all_ || std::ranges::any_of(consumers_, [&](const Consumer& consumer) {
           return keeps(*consumer.input, object);
         });
}

Applied Cache::store(Update update) {
  const bool is_kept = !update.gone && is_wanted(update.object);
  if (is_kept && std::ranges::all_of(consumers_, [&](const Consumer& consumer) {
        return consumer.input->metadata_only || !keeps(*consumer.input, update.object);
      })) {
    update.object.content = nullptr;
  }
  auto object = std::make_shared<const Object>(std::move(update.object));
  const Key key = object->metadata.key();
  if (base_ != nullptr) take_from_base(key);

  Change change;
  if (is_kept) {
    change.before = std::exchange(objects_[key], object);
  } else if (auto old = objects_.extract(key)) {
    change.before = std::move(old.mapped());
  }
  reindex(key, change.before.get(), is_kept ? object.get() : nullptr);
  if (!update.gone) {
    change.after = std::move(object);
  } else if (!change.before) {
    change.before = std::move(object);
  }
  return {std::move(change), update.revision};
}

void Cache::reindex(const Key& key, const Object* before, const Object* after) {
  for (Index& index : indexes_) {
    const auto values_of = [&](const Object* object) {
      const bool counts = object && (index.input == nullptr || keeps(*index.input, *object));
      return counts ? index.values(*object) : std::vector<std::string>();
    };
    std::vector<std::string> old_values = values_of(before);
    std::vector<std::string> new_values = values_of(after);
    if (old_values == new_values) continue;
    for (std::string& value : old_values) index.entries.erase({std::move(value), key});
    for (std::string& value : new_values) index.entries.emplace(std::move(value), key);
  }
}

void Cache::advance(Revision position) {
  position_ = position;
  latest_ = std::max(latest_, position);
  if (ahead_.empty()) return;
  absl::erase_if(ahead_, [&](const auto& written) { return written.second <= position; });
  // Each call walks the whole table, so one burst must not leave it large.
  if (ahead_.empty()) ahead_.rehash(0);
}

}  // namespace keelson::controllers
