// api/resource/object.h: how objects are named, and reading the parts that all kinds share.
#pragma once

#include <compare>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "store/types.h"

namespace keelson::resource {

using Json = nlohmann::json;

// A kind as URLs name it. The core group is "".
struct Type {
  std::string group;
  std::string version;
  std::string plural;

  [[nodiscard]] std::string api_version() const;     // "v1", "keelson.dev/v1"
  [[nodiscard]] std::string qualified_name() const;  // "secrets", "processes.keelson.dev"
  auto operator<=>(const Type&) const = default;
};

// One object. `ns` is ignored if the kind is cluster-scoped.
struct Ref {
  Type type;
  std::string ns;
  std::string name;

  auto operator<=>(const Ref&) const = default;
};

// The kinds that every server has.
namespace types {
[[nodiscard]] const Type& namespaces();
[[nodiscard]] const Type& config_maps();
[[nodiscard]] const Type& secrets();
[[nodiscard]] const Type& events();
[[nodiscard]] const Type& leases();
[[nodiscard]] const Type& definitions();
}  // namespace types

// Follows member names down from `value`. Gives JSON null where there is no such member.
[[nodiscard]] const Json& member(const Json& value, std::string_view name);
template <typename... Names>
[[nodiscard]] const Json& member(const Json& value, std::string_view name, Names... deeper) {
  return member(member(value, name), deeper...);
}
[[nodiscard]] const Json& member_at(const Json& value, const std::vector<std::string>& path);
// The text of a string, and "" for any other value. It points into `value`.
[[nodiscard]] std::string_view text_of(const Json& value);

// Reads a resource version. "" is zero.
[[nodiscard]] std::optional<Revision> parse_version(std::string_view text);

// Fields of `metadata`; empty or zero if absent.
[[nodiscard]] std::string_view name_of(const Json& object);
[[nodiscard]] std::string_view namespace_of(const Json& object);
[[nodiscard]] std::string_view uid_of(const Json& object);
[[nodiscard]] Revision resource_version_of(const Json& object);
[[nodiscard]] bool is_being_deleted(const Json& object);
[[nodiscard]] bool has_finalizer(const Json& object, std::string_view finalizer);
[[nodiscard]] Ref ref_to(const Type& type, const Json& object);

// A Namespace created with this label set to "true" is inert: it holds objects meant for other
// sites, and no local controller may act on them. The label cannot be changed afterwards.
inline constexpr std::string_view inert_label = "keelson.dev/inert";
[[nodiscard]] bool is_inert(const Json& namespace_object);

// The finalizers that a delete adds, each for a controller to remove when its work is done.
namespace finalizers {
inline constexpr std::string_view foreground = "foregroundDeletion";
inline constexpr std::string_view orphan = "orphan";
inline constexpr std::string_view definition = "customresourcecleanup.apiextensions.k8s.io";
// In a Namespace's `spec.finalizers`, which only Subresource::finalize writes.
inline constexpr std::string_view namespace_content = "kubernetes";
}  // namespace finalizers

}  // namespace keelson::resource
