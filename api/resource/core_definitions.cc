// The schemas of the core kinds, declared as a user would declare them.
#include "api/resource/rules.h"

namespace keelson::resource {
namespace {

// {"$use": NAME, ...} in a definition stands for one of these, with its other members added.
constexpr std::string_view shared_schemas = R"json({
  "text": {"type": "string"},
  "flag": {"type": "boolean"},
  "int32": {"type": "integer", "format": "int32", "minimum": -2147483648, "maximum": 2147483647},
  "texts": {"type": "array", "items": {"type": "string"}},
  "textMap": {"type": "object", "additionalProperties": {"type": "string"}},
  "time": {"type": "string", "format": "date-time"},
  "microTime": {"type": "string", "format": "date-time", "pattern": "\\.[0-9]{6}(Z|[+-][0-9:]{5})$"},
  "immutable": {"type": "boolean", "description": "Once true, the data can never change."},
  "conditions": {
    "type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"],
    "items": {"type": "object", "required": ["type", "status"], "properties": {
      "type": {"$use": "text"}, "status": {"$use": "text"}, "reason": {"$use": "text"},
      "message": {"$use": "text"}, "lastTransitionTime": {"$use": "time"}}}},
  "reference": {"type": "object", "x-kubernetes-map-type": "atomic", "properties": {
    "apiVersion": {"$use": "text"}, "kind": {"$use": "text"}, "namespace": {"$use": "text"},
    "name": {"$use": "text"}, "uid": {"$use": "text"}, "resourceVersion": {"$use": "text"},
    "fieldPath": {"$use": "text"}}},
  "names": {"type": "object", "required": ["plural", "kind"], "properties": {
    "plural": {"$use": "text", "description": "The name in URLs, in lower case."},
    "singular": {"$use": "text", "description": "By default, the kind in lower case."},
    "kind": {"$use": "text", "description": "The name in manifests, in CamelCase."},
    "listKind": {"$use": "text", "description": "By default, the kind followed by List."},
    "shortNames": {"$use": "texts", "description": "Abbreviations that kubectl accepts."},
    "categories": {"$use": "texts", "description": "Groups of kinds for kubectl get, such as all."}}}
})json";

constexpr std::string_view namespace_text = R"json({
  "scope": "Cluster",
  "names": {"kind": "Namespace", "singular": "namespace", "shortNames": ["ns"]},
  "version": {
    "subresources": {"status": {}},
    "selectableFields": [{"jsonPath": ".status.phase"}],
    "additionalPrinterColumns": [
      {"name": "Status", "type": "string", "jsonPath": ".status.phase"},
      {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}]},
  "description": "A scope for names. Deleting it deletes all that it holds. With the label keelson.dev/inert=true, set at creation, no local controller acts on its objects.",
  "properties": {
    "spec": {"type": "object", "properties": {
      "finalizers": {"$use": "texts", "description": "Must be empty before the namespace can go."}}},
    "status": {"type": "object", "properties": {
      "phase": {"$use": "text", "description": "Active or Terminating."},
      "conditions": {"$use": "conditions"}}}}
})json";

constexpr std::string_view config_map_text = R"json({
  "scope": "Namespaced",
  "names": {"kind": "ConfigMap", "singular": "configmap", "shortNames": ["cm"]},
  "description": "Settings and small files, up to 1 MiB in all.",
  "properties": {
    "data": {"$use": "textMap", "description": "Values in UTF-8."},
    "binaryData": {"$use": "textMap", "description": "Values in base64."},
    "immutable": {"$use": "immutable"}}
})json";

constexpr std::string_view secret_text = R"json({
  "scope": "Namespaced",
  "names": {"kind": "Secret", "singular": "secret"},
  "version": {"selectableFields": [{"jsonPath": ".type"}]},
  "description": "Values that only an admin may read, up to 1 MiB in all.",
  "properties": {
    "data": {"$use": "textMap", "description": "Values in base64."},
    "stringData": {"$use": "textMap", "description": "Values as text. A write moves them into data."},
    "type": {"$use": "text", "default": "Opaque", "description": "What it holds. Cannot change."},
    "immutable": {"$use": "immutable"}}
})json";

constexpr std::string_view event_text = R"json({
  "scope": "Namespaced",
  "names": {"kind": "Event", "singular": "event", "shortNames": ["ev"]},
  "version": {"selectableFields": [
    {"jsonPath": ".involvedObject.apiVersion"}, {"jsonPath": ".involvedObject.kind"},
    {"jsonPath": ".involvedObject.namespace"}, {"jsonPath": ".involvedObject.name"},
    {"jsonPath": ".involvedObject.uid"}, {"jsonPath": ".involvedObject.resourceVersion"},
    {"jsonPath": ".involvedObject.fieldPath"}, {"jsonPath": ".reason"}, {"jsonPath": ".type"},
    {"jsonPath": ".source.component"}, {"jsonPath": ".reportingComponent"}]},
  "description": "A report about another object. It expires an hour after its last write.",
  "properties": {
    "involvedObject": {"$use": "reference", "default": {}, "description": "What it is about."},
    "related": {"$use": "reference", "description": "A second object that took part."},
    "type": {"$use": "text", "description": "Normal or Warning."},
    "reason": {"$use": "text", "description": "One CamelCase word, for programs."},
    "message": {"$use": "text", "description": "What happened, for people."},
    "action": {"$use": "text"},
    "count": {"$use": "int32", "description": "How often it has happened."},
    "firstTimestamp": {"$use": "time"},
    "lastTimestamp": {"$use": "time"},
    "eventTime": {"$use": "microTime"},
    "series": {"type": "object", "properties": {
      "count": {"$use": "int32"}, "lastObservedTime": {"$use": "microTime"}}},
    "source": {"type": "object", "properties": {
      "component": {"$use": "text"}, "host": {"$use": "text"}}},
    "reportingComponent": {"$use": "text"},
    "reportingInstance": {"$use": "text"}}
})json";

constexpr std::string_view lease_text = R"json({
  "scope": "Namespaced",
  "names": {"kind": "Lease", "singular": "lease"},
  "version": {"additionalPrinterColumns": [
    {"name": "Holder", "type": "string", "jsonPath": ".spec.holderIdentity"},
    {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}]},
  "description": "A claim that its holder keeps renewing, as in leader election.",
  "properties": {
    "spec": {"type": "object", "default": {}, "properties": {
      "holderIdentity": {"$use": "text", "description": "Who holds it."},
      "leaseDurationSeconds": {"$use": "int32",
                               "description": "How long others wait after seeing a renewal."},
      "acquireTime": {"$use": "microTime"},
      "renewTime": {"$use": "microTime"},
      "leaseTransitions": {"$use": "int32",
                           "description": "How often it has changed hands."},
      "strategy": {"$use": "text"},
      "preferredHolder": {"$use": "text"}}}}
})json";

constexpr std::string_view definition_text = R"json({
  "scope": "Cluster",
  "names": {"kind": "CustomResourceDefinition", "singular": "customresourcedefinition",
            "shortNames": ["crd", "crds"], "categories": ["api-extensions"]},
  "version": {"subresources": {"status": {}}},
  "description": "Declares a kind. Its name is PLURAL.GROUP. Deleting it deletes the kind's objects.",
  "required": ["spec"],
  "properties": {
    "spec": {"type": "object", "required": ["group", "names", "scope", "versions"], "properties": {
      "group": {"$use": "text", "description": "A domain name, such as example.com."},
      "names": {"$use": "names"},
      "scope": {"$use": "text", "enum": ["Cluster", "Namespaced"]},
      "preserveUnknownFields": {"$use": "flag", "description": "Must be false."},
      "conversion": {"type": "object", "default": {"strategy": "None"}, "properties": {
        "strategy": {"$use": "text", "default": "None", "description": "Must be None."},
        "webhook": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}},
      "versions": {"type": "array", "items": {"type": "object", "required": ["name"], "properties": {
        "name": {"$use": "text"},
        "served": {"$use": "flag", "default": false},
        "storage": {"$use": "flag", "default": false, "description": "True for exactly one version."},
        "deprecated": {"$use": "flag"},
        "deprecationWarning": {"$use": "text", "maxLength": 256},
        "schema": {"type": "object", "properties": {
          "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true,
                              "description": "A structural schema, with defaults and CEL rules."}}},
        "subresources": {"type": "object", "properties": {
          "status": {"type": "object"},
          "scale": {"type": "object", "required": ["specReplicasPath", "statusReplicasPath"],
                    "properties": {"specReplicasPath": {"$use": "text"},
                                   "statusReplicasPath": {"$use": "text"},
                                   "labelSelectorPath": {"$use": "text"}}}}},
        "selectableFields": {"type": "array", "items": {
          "type": "object", "required": ["jsonPath"], "properties": {"jsonPath": {"$use": "text"}}}},
        "additionalPrinterColumns": {"type": "array", "items": {
          "type": "object", "required": ["name", "type", "jsonPath"], "properties": {
            "name": {"$use": "text"},
            "type": {"$use": "text", "enum": ["boolean", "date", "integer", "number", "string"]},
            "format": {"$use": "text"}, "description": {"$use": "text"},
            "priority": {"$use": "int32"}, "jsonPath": {"$use": "text"}}}}}}}}},
    "status": {"type": "object", "properties": {
      "acceptedNames": {"$use": "names"},
      "conditions": {"$use": "conditions"},
      "storedVersions": {"$use": "texts", "description": "The versions that objects may be stored in."}}}}
})json";

void expand_shared(Json& node, const Json& shared) {
  if (const Json& name = member(node, "$use"); name.is_string()) {
    Json expanded = shared.at(name.get<std::string>());
    node.erase("$use");
    expanded.update(node);
    node = std::move(expanded);
  }
  if (!node.is_structured()) return;
  for (Json& child : node) expand_shared(child, shared);
}

Json core_definition(const Type& type, std::string_view text, const Json& shared) {
  Json outline = Json::parse(text);
  expand_shared(outline, shared);
  Json names = outline["names"];
  names["plural"] = type.plural;
  names["listKind"] = names["kind"].get<std::string>() + "List";

  Json version = outline.value("version", Json::object());
  version.update({{"name", type.version}, {"served", true}, {"storage", true}});
  Json& open_api = version["schema"]["openAPIV3Schema"];
  open_api["type"] = "object";
  for (const char* part : {"description", "properties", "required"}) {
    if (outline.contains(part)) open_api[part] = std::move(outline[part]);
  }
  return {{"metadata", {{"name", type.qualified_name()}}},
          {"spec",
           {{"group", type.group},
            {"scope", outline["scope"]},
            {"names", std::move(names)},
            {"versions", Json::array({std::move(version)})}}}};
}

}  // namespace

std::vector<Json> core_definitions() {
  const Json shared = Json::parse(shared_schemas);
  return {core_definition(types::namespaces(), namespace_text, shared),
          core_definition(types::config_maps(), config_map_text, shared),
          core_definition(types::secrets(), secret_text, shared),
          core_definition(types::events(), event_text, shared),
          core_definition(types::leases(), lease_text, shared),
          core_definition(types::definitions(), definition_text, shared)};
}

}  // namespace keelson::resource
