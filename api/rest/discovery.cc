#include <algorithm>
#include <map>

#include "api/rest/documents.h"

namespace keelson::rest {
namespace {

using resource::Json;
using resource::KindInfo;

Json resource_entry(const KindInfo& info, Json verbs) {
  Json entry = {{"name", info.type.plural},
                {"singularName", info.singular},
                {"namespaced", info.namespaced},
                {"kind", info.kind},
                {"verbs", std::move(verbs)}};
  if (!info.short_names.empty()) entry["shortNames"] = info.short_names;
  if (!info.categories.empty()) entry["categories"] = info.categories;
  return entry;
}

Json subresource_entry(const KindInfo& info, std::string_view name) {
  return {{"name", fmt::format("{}/{}", info.type.plural, name)},
          {"singularName", ""},
          {"namespaced", info.namespaced},
          {"kind", info.kind},
          {"verbs", {"get", "patch", "update"}}};
}

void add_entries(const KindInfo& info, Json& entries) {
  const bool is_namespace = info.type == resource::types::namespaces();
  Json verbs = {"create", "delete", "get", "list", "patch", "update", "watch"};
  if (!is_namespace) verbs.insert(verbs.begin() + 2, "deletecollection");
  entries.push_back(resource_entry(info, std::move(verbs)));
  if (is_namespace) entries.push_back(subresource_entry(info, "finalize"));
  if (info.has_status) entries.push_back(subresource_entry(info, "status"));
  if (info.has_scale) {
    entries.emplace_back(subresource_entry(info, "scale"))
        .update({{"group", "autoscaling"}, {"version", "v1"}, {"kind", "Scale"}});
  }
}

std::optional<Json> resource_list(const std::vector<resource::KindPtr>& kinds,
                                  const std::string& group, const std::string& version) {
  const auto belongs = [&](const KindInfo& info) {
    return info.type.group == group && info.type.version == version;
  };
  Json entries = Json::array();
  for (const resource::KindPtr& kind : kinds) {
    if (belongs(kind->info)) add_entries(kind->info, entries);
  }
  for (const KindInfo& info : review_kinds()) {
    if (belongs(info)) entries.push_back(resource_entry(info, Json::array({"create"})));
  }
  if (entries.empty()) return std::nullopt;
  return Json{{"kind", "APIResourceList"},
              {"apiVersion", "v1"},
              {"groupVersion", resource::Type{group, version, {}}.api_version()},
              {"resources", std::move(entries)}};
}

// Each named group, as an APIGroup. Those built in come first, so that kubectl prefers their names.
std::vector<Json> named_groups(const std::vector<resource::KindPtr>& kinds) {
  std::map<std::string, std::vector<std::string>> versions_by_group;
  std::map<std::string, bool> is_builtin;
  const auto add = [&](const resource::Type& type, bool builtin) {
    if (type.group.empty()) return;
    std::vector<std::string>& versions = versions_by_group[type.group];
    if (std::ranges::count(versions, type.version) == 0) versions.push_back(type.version);
    is_builtin[type.group] |= builtin;
  };
  for (const resource::KindPtr& kind : kinds) add(kind->info.type, kind->is_builtin());
  for (const KindInfo& info : review_kinds()) add(info.type, true);

  std::vector<Json> groups;
  for (auto& [name, versions] : versions_by_group) {
    std::ranges::sort(versions, resource::is_preferred_version);
    Json listed = Json::array();
    for (const std::string& version : versions) {
      listed.push_back(
          {{"groupVersion", fmt::format("{}/{}", name, version)}, {"version", version}});
    }
    groups.push_back({{"name", name}, {"preferredVersion", listed[0]}, {"versions", listed}});
  }
  std::stable_partition(groups.begin(), groups.end(),
                        [&](const Json& group) { return is_builtin[group["name"]]; });
  return groups;
}

}  // namespace

const std::vector<KindInfo>& review_kinds() {
  const auto review = [](const char* group, const std::string& singular, const char* kind) {
    return KindInfo{.type = {group, "v1", singular + "s"},
                    .kind = kind,
                    .singular = singular,
                    .namespaced = false};
  };
  static const std::vector<KindInfo> kinds{
      review("authentication.k8s.io", "selfsubjectreview", "SelfSubjectReview"),
      review("authorization.k8s.io", "selfsubjectaccessreview", "SelfSubjectAccessReview"),
      review("authorization.k8s.io", "selfsubjectrulesreview", "SelfSubjectRulesReview")};
  return kinds;
}

// The Kubernetes release whose API this follows. Python's client needs all nine strings.
Json version_document() {
  return {{"major", "1"},    {"minor", "34"},           {"gitVersion", "v1.34.0+keelson"},
          {"gitCommit", ""}, {"gitTreeState", "clean"}, {"buildDate", "1970-01-01T00:00:00Z"},
          {"goVersion", ""}, {"compiler", "c++"},       {"platform", "linux"}};
}

std::optional<Json> discovery_document(const std::vector<resource::KindPtr>& kinds,
                                       std::span<const std::string> path) {
  if (path[0] == "api") {
    if (path.size() > 1) return resource_list(kinds, "", path[1]);
    return Json{{"kind", "APIVersions"},
                {"versions", Json::array({"v1"})},
                {"serverAddressByClientCIDRs", Json::array()}};
  }
  if (path.size() > 2) return resource_list(kinds, path[1], path[2]);
  std::vector<Json> groups = named_groups(kinds);
  if (path.size() == 1) {
    return Json{{"kind", "APIGroupList"}, {"apiVersion", "v1"}, {"groups", std::move(groups)}};
  }
  for (Json& group : groups) {
    if (group["name"] != path[1]) continue;
    group.update({{"kind", "APIGroup"}, {"apiVersion", "v1"}});
    return std::optional<Json>(std::in_place, std::move(group));
  }
  return std::nullopt;
}

}  // namespace keelson::rest
