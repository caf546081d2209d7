#include "api/resource/object.h"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

namespace keelson::resource {

std::string Type::api_version() const { return group.empty() ? version : group + "/" + version; }

std::string Type::qualified_name() const { return group.empty() ? plural : plural + "." + group; }

namespace types {

const Type& namespaces() {
  static const Type type{"", "v1", "namespaces"};
  return type;
}

const Type& config_maps() {
  static const Type type{"", "v1", "configmaps"};
  return type;
}

const Type& secrets() {
  static const Type type{"", "v1", "secrets"};
  return type;
}

const Type& events() {
  static const Type type{"", "v1", "events"};
  return type;
}

const Type& leases() {
  static const Type type{"coordination.k8s.io", "v1", "leases"};
  return type;
}

const Type& definitions() {
  static const Type type{"apiextensions.k8s.io", "v1", "customresourcedefinitions"};
  return type;
}

}  // namespace types

const Json& member(const Json& value, std::string_view name) {
  static const Json absent;
  const auto found = value.find(name);
  return found == value.end() ? absent : *found;
}

const Json& member_at(const Json& value, const std::vector<std::string>& path) {
  const Json* reached = &value;
  for (const std::string& name : path) reached = &member(*reached, name);
  return *reached;
}

std::string_view text_of(const Json& value) {
  return value.is_string() ? std::string_view(value.get_ref<const std::string&>())
                           : std::string_view();
}

std::optional<Revision> parse_version(std::string_view text) {
  if (text.empty()) return Revision{};
  Revision version;
  const auto [stop, problem] =
      std::from_chars(text.data(), text.data() + text.size(), version.value);
  // The largest number is refused so that every version has a next one.
  const bool in_range = problem == std::errc{} && version.value >= 0 && version.value < INT64_MAX;
  if (!in_range || stop != text.end()) return std::nullopt;
  return version;
}

std::string_view name_of(const Json& object) { return text_of(member(object, "metadata", "name")); }

std::string_view namespace_of(const Json& object) {
  return text_of(member(object, "metadata", "namespace"));
}

std::string_view uid_of(const Json& object) { return text_of(member(object, "metadata", "uid")); }

Revision resource_version_of(const Json& object) {
  return parse_version(text_of(member(object, "metadata", "resourceVersion"))).value_or(Revision{});
}

bool is_being_deleted(const Json& object) {
  return !member(object, "metadata", "deletionTimestamp").is_null();
}

bool has_finalizer(const Json& object, std::string_view finalizer) {
  const Json& held = member(object, "metadata", "finalizers");
  return std::any_of(held.begin(), held.end(),
                     [&](const Json& name) { return text_of(name) == finalizer; });
}

Ref ref_to(const Type& type, const Json& object) {
  return {type, std::string(namespace_of(object)), std::string(name_of(object))};
}

bool is_inert(const Json& namespace_object) {
  return text_of(member(namespace_object, "metadata", "labels", inert_label)) == "true";
}

}  // namespace keelson::resource
