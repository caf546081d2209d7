#include "controllers/runtime/readers.h"

#include <algorithm>

#include "controllers/runtime/context.h"

namespace keelson::controllers {

void Readers::add(const Item& reader, Topic topic) {
  const std::lock_guard lock(mutex_);
  if (by_topic_[topic].insert(reader).second) by_reader_[reader].push_back(std::move(topic));
}

void Readers::remove(const Item& reader) {
  const std::lock_guard lock(mutex_);
  const auto entry = by_reader_.extract(reader);
  if (!entry) return;
  for (const Topic& topic : entry.mapped()) {
    const auto found = by_topic_.find(topic);
    found->second.erase(reader);
    if (found->second.empty()) by_topic_.erase(found);
  }
}

void Readers::collect(const Input& input, const Object& object, std::vector<Item>& readers) const {
  const Metadata& metadata = object.metadata;
  std::vector<Topic> topics{{&input, {}, metadata.key()}, {&input, {}, {}}};
  if (!metadata.ns.empty()) topics.push_back({&input, {}, {metadata.ns, {}}});
  for (const OwnerReference& owner : metadata.owners) {
    topics.push_back({&input, std::string(owner_index), {{}, owner.uid}});
  }
  for (const auto& [name, values] : input.indexes) {
    for (std::string& value : values(object))
      topics.push_back({&input, name, {{}, std::move(value)}});
  }
  const auto first = std::ssize(readers);
  const std::lock_guard lock(mutex_);
  for (const Topic& topic : topics) {
    const auto found = by_topic_.find(topic);
    if (found != by_topic_.end())
      readers.insert(readers.end(), found->second.begin(), found->second.end());
  }
  // The order of a hash table differs from run to run.
  std::ranges::sort(readers.begin() + first, readers.end(), {}, &Item::key);
}

}  // namespace keelson::controllers
