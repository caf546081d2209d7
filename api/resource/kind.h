// api/resource/kind.h: one served version of a kind, compiled from its CustomResourceDefinition.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "api/resource/kind_info.h"
#include "api/resource/status.h"
#include "api/schema/json_path.h"
#include "api/schema/schema.h"

namespace keelson::resource {

using WallTime = std::chrono::system_clock::time_point;

struct Rules;

// A column of `kubectl get`.
struct Column {
  std::string name;
  std::string type;
  std::function<Json(const Json& object, WallTime now)> cell;
  int priority = 0;  // above 0: only with `-o wide`
  std::string format = {};
  std::string description = {};
};

// Where the scale subresource finds its values, each as member names from the object's root.
struct ScalePaths {
  std::vector<std::string> spec_replicas;
  std::vector<std::string> status_replicas;
  std::vector<std::string> selector;  // may be empty
};

// The forms in which a read can ask for objects.
enum class Shape : std::uint8_t {
  object,
  metadata,
  brief_metadata,  // without managedFields
  row_with_metadata,
  row_with_object,
  bare_row,
};
inline constexpr std::size_t shape_count = 6;

// The version in which a kind's objects are stored.
struct Storage {
  schema::Schema schema;
  std::string api_version;
  std::string head;  // how an object starts if it was stored under this schema: see codec.h
};

// Immutable, and callable from any thread.
struct Kind {
  KindInfo info;
  bool served;  // if not, it is the stored version, and only for clients in process
  std::string api_version;
  std::string list_kind;
  const Rules* rules;
  schema::Schema schema;
  Json open_api;
  Storage storage;
  bool has_storage_schema;  // this version differs from the stored one by name at most
  std::string served_head;  // how a served object starts
  Revision defined_at;      // of the definition that it was compiled from; zero if built in
  std::vector<Column> columns = {};
  std::map<std::string, schema::JsonPath, std::less<>> selectable_fields = {};
  std::optional<ScalePaths> scale = {};
  std::string deprecation_warning = {};
  // Their addresses name this kind's encodings of a batch of events.
  std::array<char, shape_count> encoding_tags = {};

  [[nodiscard]] bool is_builtin() const { return !defined_at; }
};
using KindPtr = std::shared_ptr<const Kind>;

// Compiles the served and stored versions of a definition that has been through its own kind's
// defaults. The failure is `invalid`, with causes that name fields of the definition.
[[nodiscard]] Reply<std::vector<KindPtr>> compile_kinds(const Json& definition,
                                                        Revision defined_at);

[[nodiscard]] std::vector<KindInfo> infos_of(const std::vector<KindPtr>& kinds);

// Whether Kubernetes' order of versions (v2, v1, v2beta1, v1alpha1, other) puts `a` before `b`.
[[nodiscard]] bool is_preferred_version(std::string_view a, std::string_view b);

}  // namespace keelson::resource
