// tests/support/fleet/manifests.h: the objects that describe a fleet, as JSON.
#pragma once
#include <nlohmann/json.hpp>
#include <string>

namespace keelson::test::fleet {

using Json = nlohmann::json;

inline Json keelson_object(const std::string& kind, const std::string& name, Json spec) {
  return {{"apiVersion", "keelson.dev/v1"},
          {"kind", kind},
          {"metadata", {{"name", name}}},
          {"spec", std::move(spec)}};
}

inline Json location(const std::string& name, const Json& labels = Json::object(),
                     int silence = 15) {
  Json object = keelson_object("Location", name, {{"silenceSeconds", silence}});
  object["metadata"]["labels"] = labels;
  return object;
}

inline Json selectors(const Json& labels) { return Json::array({{{"matchLabels", labels}}}); }

// Sends the namespace `ns` to the Locations with these labels.
inline Json placement_of(const std::string& name, const std::string& ns,
                         const Json& labels = Json::object()) {
  return keelson_object("Placement", name,
                        {{"locationSelectors", selectors(labels)},
                         {"namespaceSelectors", selectors({{"kubernetes.io/metadata.name", ns}})}});
}

inline Json name_space(const std::string& name, bool inert = true) {
  Json labels = {{"kubernetes.io/metadata.name", name}};
  if (inert) labels["keelson.dev/inert"] = "true";
  return {{"apiVersion", "v1"},
          {"kind", "Namespace"},
          {"metadata", {{"name", name}, {"labels", labels}}}};
}

inline Json config_map(const std::string& ns, const std::string& name,
                       const std::string& value = "1") {
  return {{"apiVersion", "v1"},
          {"kind", "ConfigMap"},
          {"metadata", {{"namespace", ns}, {"name", name}}},
          {"data", {{"value", value}}}};
}

inline Json secret(const std::string& ns, const std::string& name, const std::string& value) {
  return {{"apiVersion", "v1"},
          {"kind", "Secret"},
          {"metadata", {{"namespace", ns}, {"name", name}}},
          {"stringData", {{"password", value}}}};
}

// widgets.example.com. Its `spec.model` cannot be changed, and its `spec.size` is at most 100.
inline Json widget_definition(const std::string& scope = "Namespaced") {
  Json definition = Json::parse(R"({
    "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
    "metadata": {"name": "widgets.example.com"},
    "spec": {"group": "example.com", "names": {"kind": "Widget", "plural": "widgets"},
      "versions": [{"name": "v1", "served": true, "storage": true,
        "subresources": {"status": {},
                         "scale": {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}},
        "schema": {"openAPIV3Schema": {"type": "object", "properties": {
          "status": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
          "spec": {"type": "object", "properties": {
            "size": {"type": "integer", "maximum": 100},
            "model": {"type": "string", "x-kubernetes-validations": [{"rule": "self == oldSelf"}]}}}}}}}]}})");
  definition["spec"]["scope"] = scope;
  return definition;
}

inline Json widget(const std::string& ns, const std::string& name, int size = 1) {
  Json object = {{"apiVersion", "example.com/v1"},
                 {"kind", "Widget"},
                 {"metadata", {{"name", name}}},
                 {"spec", {{"size", size}, {"model", "a"}}}};
  if (!ns.empty()) object["metadata"]["namespace"] = ns;
  return object;
}

}  // namespace keelson::test::fleet
