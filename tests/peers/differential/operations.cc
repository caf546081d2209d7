#include "tests/peers/differential/operations.h"

#include <algorithm>

namespace keelson::test {

Json rich_definition(const std::string& group) {
  Json definition = thing_definition(group, R"({"type": "object", "properties": {
    "spec": {"type": "object",
      "x-kubernetes-validations": [{"rule": "!has(self.limit) || self.replicas <= self.limit"}],
      "properties": {
        "replicas": {"type": "integer", "default": 1, "minimum": 0},
        "limit": {"type": "integer", "x-kubernetes-validations": [{"rule": "self >= oldSelf"}]},
        "color": {"type": "string", "enum": ["red", "green", "blue"]},
        "note": {"type": "string", "nullable": true},
        "port": {"x-kubernetes-int-or-string": true},
        "args": {"type": "array", "items": {"type": "string"}},
        "tags": {"type": "array", "x-kubernetes-list-type": "set", "items": {"type": "string"}},
        "env": {"type": "object", "additionalProperties": {"type": "string"}},
        "selector": {"type": "object", "x-kubernetes-map-type": "atomic",
                     "additionalProperties": {"type": "string"}},
        "limits": {"type": "object", "properties": {"cpu": {"type": "number"},
                                                    "unit": {"type": "string", "default": "m"}}},
        "free": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
        "ports": {"type": "array", "x-kubernetes-list-type": "map",
          "x-kubernetes-list-map-keys": ["port", "protocol"],
          "items": {"type": "object", "required": ["port"], "properties": {
            "port": {"type": "integer"}, "protocol": {"type": "string", "default": "TCP"},
            "name": {"type": "string"}}}}}},
    "status": {"type": "object", "default": {"replicas": 0}, "properties": {
      "replicas": {"type": "integer"},
      "conditions": {"type": "array", "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["type"],
        "items": {"type": "object", "required": ["type"], "properties": {
          "type": {"type": "string"}, "status": {"type": "string"}}}}}}}})"_json);
  definition["spec"]["versions"][0]["subresources"] = R"({"status": {}, "scale": {
      "specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}})"_json;
  return definition;
}

// At least one, in any order.
Json Operations::some_of(const Json& choices) {
  Json left = choices;
  Json chosen = Json::array();
  do {
    const std::size_t index = random_() % left.size();
    chosen.push_back(left[index]);
    left.erase(index);
  } while (!left.empty() && chance(50));
  return chosen;
}

Json Operations::some_keys(const Json& values) {
  Json map = Json::object();
  for (const Json& key : some_of({"a", "b", "c"})) map[key.get<std::string>()] = pick(values);
  return map;
}

void Operations::maybe_set(Json& object, const char* name, const Json& value, unsigned percent) {
  if (chance(percent)) object[name] = value;
}

Json Operations::metadata() {
  Json metadata{{"name", name_}};
  maybe_set(metadata, "labels", some_keys({"x", "y"}));
  maybe_set(metadata, "labels", {{"a", "not valid"}}, 2);
  maybe_set(metadata, "annotations", some_keys({"x", "y", nullptr}), 20);
  maybe_set(metadata, "finalizers", some_of({"example.test/a", "example.test/b", "example.test/c"}),
            20);
  return metadata;
}

Json Operations::thing_spec() {
  Json spec{{"color", pick({"red", "red", "green"})}};
  maybe_set(spec, "replicas", pick({1, 2, 3}), 30);
  maybe_set(spec, "limit", pick({2, 5, 9007199254740993}), 15);
  maybe_set(spec, "note", pick({"x", "y", nullptr}), 20);
  maybe_set(spec, "port", pick({80, "http"}), 20);
  maybe_set(spec, "args", some_of({"x", "y"}), 20);
  maybe_set(spec, "tags", some_of({"a", "b", "c", "d"}));
  maybe_set(spec, "env", some_keys({"x", "y"}));
  maybe_set(spec, "selector", some_keys({"x", "y"}), 20);
  maybe_set(spec, "limits", pick(R"([{"cpu":0.5},{"cpu":2,"unit":"k"},{"unit":"m"}])"_json), 30);
  maybe_set(spec, "free", some_keys(R"([1,"x",[1],{"p":1},{"q":{"r":2}}])"_json), 30);
  Json ports = some_of(R"([{"port":1},{"port":2},{"port":2,"protocol":"UDP"},{"port":3}])"_json);
  for (Json& port : ports) maybe_set(port, "name", pick({"x", "y"}));
  maybe_set(spec, "ports", ports);
  maybe_set(spec, "color", "mauve", 3);
  return spec;
}

Json Operations::thing_status() {
  Json status{{"conditions", some_of(R"([{"type":"A"},{"type":"B"},{"type":"C"}])"_json)}};
  for (Json& condition : status["conditions"]) condition["status"] = pick({"True", "False"});
  maybe_set(status, "replicas", pick({1, 2}));
  return status;
}

// kube-apiserver lets a write to /status take over metadata that it does not change, so these leave
// the metadata alone.
Json Operations::status_only(Json object, const Json& current) const {
  object["metadata"] = current.is_null() ? Json{{"name", name_}} : current["metadata"];
  object["metadata"].erase("managedFields");
  return object;
}

Json Operations::object() {
  Json object{
      {"apiVersion", subject_.api_version}, {"kind", subject_.kind}, {"metadata", metadata()}};
  if (subject_.is_custom()) {
    object["spec"] = thing_spec();
    maybe_set(object, "status", thing_status(), 60);
  } else if (subject_.kind == "Lease") {
    object["spec"] = {{"holderIdentity", pick({"x", "y"})}};
    maybe_set(object["spec"], "leaseDurationSeconds", pick({0, 10, 10, 20, 20}));
    maybe_set(object["spec"], "renewTime", "2027-01-01T00:00:00.000001Z");
  } else {
    maybe_set(object, "data", some_keys({"eA==", "eQ==", ""}), 80);
    maybe_set(object, "immutable", true, 2);
    if (subject_.kind == "Secret")
      maybe_set(object, "type", pick({"Opaque", "example.test/own"}), 10);
  }
  return object;
}

// Turns some values of a patch into deletions.
Json Operations::with_nulls(Json patch) {
  for (const auto& [name, value] : patch.items()) {
    const bool identifies = name == "apiVersion" || name == "kind" || name == "name";
    if (value.is_object()) value = with_nulls(value);
    if (!identifies && name != "metadata" && name != "spec" && chance(20)) value = nullptr;
  }
  return patch;
}

std::string Operations::query() {
  const std::string manager = pick({"alice", "bob", "carol"});
  return "?fieldManager=" + manager + (chance(5) ? "&dryRun=All" : "");
}

Call Operations::update(const Json& current) {
  Json next = object();
  if (!current.is_null() && chance(60)) {
    Json edited = current;
    edited["metadata"].erase("managedFields");
    edited.merge_patch(with_nulls(next));
    next = edited;
  }
  const bool status = subject_.is_custom() && chance(30);
  if (status) next = status_only(next, current);
  next["metadata"].erase("deletionTimestamp");
  if (chance(90)) next["metadata"]["resourceVersion"] = chance(90) ? present_version : "1";
  return {"PUT", path() + (status ? "/status" : "") + query(), next};
}

Call Operations::json_patch(const Json& current) {
  const Json model = current.is_null() ? object() : current;
  const Json leaves = model.flatten();
  Json paths = Json::array();
  for (const auto& [path, value] : leaves.items()) {
    if (path.starts_with("/spec/") || path.starts_with("/data/") ||
        path.starts_with("/metadata/labels/") || path.starts_with("/metadata/finalizers/")) {
      paths.push_back(path);
    }
  }
  paths.push_back("/absent/field");
  Json operations = Json::array();
  for (const Json& path : some_of(paths)) {
    const Json value = model.value(Json::json_pointer(path.get<std::string>()), Json());
    operations.push_back({{"op", pick({"remove", "remove", "replace", "add", "test"})},
                          {"path", path},
                          {"value", value}});
  }
  return {"PATCH", path() + query(), operations, json_patch_type};
}

Call Operations::strategic_patch() {
  Json patch = with_nulls(object());
  Json& metadata = patch["metadata"];
  const Json finalizers{"example.test/a", "example.test/b", "example.test/c"};
  if (metadata.value("finalizers", Json()).is_array()) {
    maybe_set(metadata, "$setElementOrder/finalizers", Json(metadata["finalizers"]));
  } else if (!metadata.contains("finalizers")) {
    maybe_set(metadata, "$deleteFromPrimitiveList/finalizers", some_of(finalizers));
  }
  if (metadata.value("labels", Json()).is_object())
    maybe_set(metadata["labels"], "$patch", "replace", 20);
  return {"PATCH", path() + query(), patch, strategic_patch_type};
}

Call Operations::scale(const Json& current) {
  // Scaling to the present count makes kube-apiserver split its owner's entry in two.
  Json replicas = pick({1, 2, 3, 4, -1});
  if (!current.is_null() && current["spec"]["replicas"] == replicas) replicas = 5;
  const Json body{{"apiVersion", "autoscaling/v1"},
                  {"kind", "Scale"},
                  {"metadata", {{"name", name_}}},
                  {"spec", {{"replicas", replicas}}}};
  if (chance(50)) return {"PUT", path() + "/scale" + query(), body};
  return {"PATCH", path() + "/scale" + query(), body, merge_patch_type};
}

Call Operations::next(const Json& current) {
  const std::uint64_t draw = random_() % 100;
  const bool tracked = current.contains("/metadata/managedFields"_json_pointer);
  const std::string part =
      subject_.is_custom() && (tracked || current.is_null()) && chance(25) ? "/status" : "";
  const Json sent = part.empty() ? object() : status_only(object(), nullptr);
  if (draw < (current.is_null() ? 35 : 3)) {
    Json created = object();
    maybe_set(created, "unknown", 1, 15);
    const std::string target = subject_.collection + query();
    return {"POST",
            target + "&fieldValidation=" + pick({"Warn", "Ignore", "Strict"}).get<std::string>(),
            created};
  }
  if (draw < 55) {
    const std::string target = path() + part + query();
    return {"PATCH", target + (chance(40) ? "&force=true" : ""), sent, apply_patch_type};
  }
  if (draw < 66) return update(current);
  if (draw < 77) return {"PATCH", path() + part + query(), with_nulls(sent), merge_patch_type};
  if (draw < 85) return json_patch(current);
  if (draw < 96) return subject_.is_custom() && chance(90) ? scale(current) : strategic_patch();
  return {"DELETE", path()};
}

}  // namespace keelson::test
