// tests/api/patch/sample.h: a kind with one of each sort of list and map.
#pragma once

#include <nlohmann/json.hpp>

#include "api/schema/schema.h"

namespace keelson::patch {

inline const schema::Schema& sample_schema() {
  static const auto schema = schema::Schema::compile(nlohmann::json::parse(R"({
    "type": "object",
    "properties": {
      "status": {"type": "object", "properties": {"phase": {"type": "string"}}},
      "spec": {"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": {
        "args": {"type": "array", "items": {"type": "string"}},
        "tags": {"type": "array", "x-kubernetes-list-type": "set", "items": {"type": "string"}},
        "whole": {"type": "object", "x-kubernetes-map-type": "atomic",
                  "additionalProperties": {"type": "string"}},
        "items": {"type": "array", "x-kubernetes-list-type": "map",
                  "x-kubernetes-list-map-keys": ["k"],
                  "items": {"type": "object", "required": ["k"],
                            "properties": {"k": {"type": "string"}, "v": {"type": "integer"}}}}
      }}
    }})"),
                                                     "");
  return schema.value();
}

}  // namespace keelson::patch
