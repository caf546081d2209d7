#include "tools/drill/replay/values.h"

#include <nlohmann/json.hpp>

#include "api/recovery/lines.h"
#include "api/resource/keys.h"
#include "api/yaml/yaml.h"

namespace keelson::drill {

std::string kind_word(std::string_view group, std::string_view plural) {
  const bool is_own = group.empty() || group == "core" || group == "keelson.dev";
  return is_own ? std::string(plural) : fmt::format("{}.{}", plural, group);
}

std::optional<ObjectPlace> place_of(std::string_view key) {
  if (!key.starts_with(resource::keys::root)) return std::nullopt;
  key.remove_prefix(resource::keys::root.size());
  const size_t group_end = key.find('/');
  const size_t plural_end = key.find('/', group_end + 1);
  if (plural_end == std::string_view::npos) return std::nullopt;
  return ObjectPlace{
      kind_word(key.substr(0, group_end), key.substr(group_end + 1, plural_end - group_end - 1)),
      std::string(key.substr(plural_end + 1))};
}

nlohmann::json stored_object(const Entry& entry) {
  if (!place_of(entry.key)) return nullptr;
  // Under `keelson etcd` such a key can hold anything, and copying JSON recurses.
  bool is_too_deep = false;
  const auto is_shallow = [&](int depth, nlohmann::json::parse_event_t, nlohmann::json&) {
    is_too_deep = is_too_deep || depth > static_cast<int>(2 * yaml::max_depth);
    return !is_too_deep;
  };
  nlohmann::json object = nlohmann::json::parse(entry.value, is_shallow, false);
  if (is_too_deep || !resource::member(object, "metadata").is_object()) return nullptr;
  object["metadata"].erase("schema");
  return object;
}

nlohmann::json public_value(const std::string& key, const std::string& value,
                            nlohmann::json object) {
  if (object.is_null()) {
    return recovery::is_secret(key) || key.starts_with("/keelson/") ? "(hidden)" : value;
  }
  object["metadata"].erase("managedFields");
  // By its kind, in any group. A namespace may have that name too.
  const std::string kind = place_of(key).value_or(ObjectPlace{}).kind;
  if (kind != "secrets" && !kind.starts_with("secrets.")) return object;
  object["metadata"].erase("annotations");
  nlohmann::json kept;
  for (const char* name : {"apiVersion", "kind", "metadata", "type"}) {
    if (object.contains(name)) kept[name] = std::move(object[name]);
  }
  return kept;
}

}  // namespace keelson::drill
