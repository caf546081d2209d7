// api/resource/keys.h: where objects live in the Kv.
//
//   /keelson/resources/GROUP/PLURAL/NAMESPACE/NAME
//   /keelson/resources/GROUP/PLURAL/NAME             if the kind is cluster-scoped
//
// The core group is spelled "core"; every other group has a dot in its name. Values are JSON.
#pragma once

#include <string>
#include <string_view>

#include "api/resource/object.h"

namespace keelson::resource::keys {

// Only the resource layer may write below this.
inline constexpr std::string_view root = "/keelson/resources/";
inline constexpr std::string_view secrets = "/keelson/resources/core/secrets/";
inline constexpr std::string_view leases = "/keelson/resources/coordination.k8s.io/leases/";
// What the instances that share a store know of each other. It is no part of the state: no backup
// holds it, and no rewind touches it.
inline constexpr std::string_view cluster = "/keelson/cluster/";
// Written once in each term of leadership, whose number is its revision.
inline constexpr std::string_view leader = "/keelson/cluster/leader";

// The prefix of a kind's objects in `ns`, or of all of them if `ns` is empty.
[[nodiscard]] std::string prefix(const Type& type, std::string_view ns = {});
[[nodiscard]] std::string of(const Ref& ref);

}  // namespace keelson::resource::keys
