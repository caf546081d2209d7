// OpenAPI v3, with what kubectl and Helm read: the schemas, and the operations on one object.
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <map>

#include "api/resource/codec.h"
#include "api/rest/documents.h"

namespace keelson::rest {
namespace {

using resource::Json;
using resource::Kind;

constexpr std::string_view metadata_schema_name = "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta";

constexpr std::string_view metadata_schema_text = R"json({
  "type": "object",
  "description": "The fields that every object has.",
  "properties": {
    "name": {"type": "string", "description": "Unique in the namespace. Cannot change."},
    "generateName": {"type": "string", "description": "With no name, the start of a random one."},
    "namespace": {"type": "string", "description": "Empty if the kind is cluster-scoped."},
    "uid": {"type": "string", "description": "Tells apart objects that had one name. Read-only."},
    "resourceVersion": {"type": "string", "description": "Changes with each write. In a write, a precondition."},
    "generation": {"type": "integer", "format": "int64", "description": "Counts changes to the desired state. Read-only."},
    "creationTimestamp": {"type": "string", "format": "date-time", "description": "Read-only."},
    "deletionTimestamp": {"type": "string", "format": "date-time", "description": "Set while finalizers hold up a delete. Read-only."},
    "deletionGracePeriodSeconds": {"type": "integer", "format": "int64", "description": "Read-only."},
    "labels": {"type": "object", "additionalProperties": {"type": "string"}, "description": "For selectors."},
    "annotations": {"type": "object", "additionalProperties": {"type": "string"}, "description": "Free text, up to 256 KiB in all."},
    "finalizers": {"type": "array", "items": {"type": "string"}, "description": "Must be empty before a deleted object goes."},
    "managedFields": {"type": "array", "items": {"type": "object"}, "description": "Which manager owns which fields."},
    "ownerReferences": {"type": "array", "description": "The object is deleted once all of these are gone.",
      "items": {"type": "object", "required": ["apiVersion", "kind", "name", "uid"], "properties": {
        "apiVersion": {"type": "string"}, "kind": {"type": "string"}, "name": {"type": "string"},
        "uid": {"type": "string"},
        "controller": {"type": "boolean", "description": "True for at most one owner."},
        "blockOwnerDeletion": {"type": "boolean", "description": "A foreground delete of the owner waits for this object."}}}}}
})json";

std::string document_path(const Kind& kind) {
  return (kind.info.type.group.empty() ? "api/" : "apis/") + kind.api_version;
}

// "com.example.v1.Widget"
std::string schema_name(const Kind& kind) {
  const resource::Type& type = kind.info.type;
  std::vector<std::string> parts =
      absl::StrSplit(type.group.empty() ? "core.api.k8s.io" : type.group, '.');
  std::ranges::reverse(parts);
  return fmt::format("{}.{}.{}", absl::StrJoin(parts, "."), type.version, kind.info.kind);
}

Json schema_reference(std::string_view name) {
  return {{"$ref", fmt::format("#/components/schemas/{}", name)}};
}

Json group_version_kind(const Kind& kind) {
  const resource::Type& type = kind.info.type;
  return {{"group", type.group}, {"version", type.version}, {"kind", kind.info.kind}};
}

Json published_schema(const Kind& kind) {
  Json schema = kind.open_api;
  Json& properties = schema["properties"];
  properties["apiVersion"] = {{"type", "string"}, {"description", kind.api_version}};
  properties["kind"] = {{"type", "string"}, {"description", kind.info.kind}};
  properties["metadata"] = {{"allOf", Json::array({schema_reference(metadata_schema_name)})},
                            {"description", "The fields that every object has."}};
  schema["x-kubernetes-group-version-kind"] = Json::array({group_version_kind(kind)});
  return schema;
}

Json string_parameter(const char* name, std::string_view place) {
  return {{"name", name},
          {"in", place},
          {"required", place == "path"},
          {"schema", {{"type", "string"}}}};
}

// Seeing `fieldValidation` on the patch, clients leave validation to the server.
Json object_operations(const Kind& kind) {
  const Json body = {{"schema", schema_reference(schema_name(kind))}};
  Json operations;
  for (const char* method : {"get", "put", "patch", "delete"}) {
    Json& operation = operations[method];
    operation["x-kubernetes-action"] = method;
    operation["x-kubernetes-group-version-kind"] = group_version_kind(kind);
    operation["responses"]["200"]["description"] = "OK";
    operation["responses"]["200"]["content"]["application/json"] = body;
  }
  for (const char* method : {"put", "patch"}) {
    for (const char* name : {"dryRun", "fieldManager", "fieldValidation"}) {
      operations[method]["parameters"].push_back(string_parameter(name, "query"));
    }
  }
  operations["put"]["requestBody"]["content"]["application/json"] = body;
  for (const char* type : {"application/json-patch+json", "application/merge-patch+json",
                           "application/apply-patch+yaml"}) {
    operations["patch"]["requestBody"]["content"][type] = Json::object();
  }
  operations["parameters"].push_back(string_parameter("name", "path"));
  if (kind.info.namespaced)
    operations["parameters"].push_back(string_parameter("namespace", "path"));
  return operations;
}

// Clients cache each document by its URL, so the hash follows the content.
Json document_index(const std::vector<resource::KindPtr>& kinds) {
  std::map<std::string, std::string> contents;
  for (const resource::KindPtr& kind : kinds) {
    contents[document_path(*kind)] +=
        fmt::format("{} {} {}", kind->info.type.plural, kind->defined_at,
                    kind->is_builtin() ? resource::to_text(kind->open_api) : "");
  }
  Json index;
  for (const auto& [path, content] : contents) {
    index["paths"][path]["serverRelativeURL"] =
        fmt::format("/openapi/v3/{}?hash={:016X}", path, std::hash<std::string>()(content));
  }
  return index;
}

}  // namespace

std::optional<Json> open_api_document(const std::vector<resource::KindPtr>& kinds,
                                      std::span<const std::string> path) {
  if (path.empty()) return document_index(kinds);
  const std::string wanted = absl::StrJoin(path.begin(), path.end(), "/");
  Json document;
  for (const resource::KindPtr& kind : kinds) {
    if (document_path(*kind) != wanted) continue;
    const std::string url =
        fmt::format("/{}/{}{}/{{name}}", wanted,
                    kind->info.namespaced ? "namespaces/{namespace}/" : "", kind->info.type.plural);
    document["paths"][url] = object_operations(*kind);
    document["components"]["schemas"][schema_name(*kind)] = published_schema(*kind);
  }
  if (document.is_null()) return std::nullopt;
  document["components"]["schemas"][metadata_schema_name] = Json::parse(metadata_schema_text);
  document["openapi"] = "3.0.0";
  document["info"] = {{"title", "Keelson"}, {"version", version_document()["gitVersion"]}};
  return std::optional<Json>(std::in_place, std::move(document));
}

}  // namespace keelson::rest
