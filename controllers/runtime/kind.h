// controllers/runtime/kind.h: a C++ struct as a kind.
//
//   struct Greeting {
//     static Kind kind() { return {.group = "example.com", .name = "Greeting"}; }
//     struct Spec { ... };    // See fields.h.
//     struct Status { ... };  // Optional. `conditions` and `observedGeneration` are added to it.
//   };
#pragma once
#include <optional>
#include <string>
#include <vector>

#include "controllers/runtime/object.h"

namespace keelson::controllers {

// A column of `kubectl get`.
struct Column {
  std::string name;
  std::string json_path;  // ".status.phase"
  std::string type = "string";
  bool wide = false;
};

struct ScalePaths {
  std::string spec_replicas = ".spec.replicas";
  std::string status_replicas = ".status.replicas";
};

struct Kind {
  std::string group;
  std::string version = "v1";
  std::string name;
  std::string plural;  // Empty: the name in lower case, and "s".
  bool namespaced = true;
  std::string doc;
  std::vector<std::string> short_names;
  std::vector<std::string> categories;
  std::vector<Column> columns;
  std::optional<ScalePaths> scale;
  std::vector<std::string> selectable_fields;  // ".spec.node"
  // Defined by someone else. The struct may then name only the members that it needs.
  bool foreign = false;
  // The members of Spec stand at the top of the object, as a ConfigMap's `data` does.
  bool flat = false;
};

// A struct with no members.
struct Nothing {
  void fields(Fields& /*field*/) {}
};

template <typename K>
struct StatusOf {
  using Type = Nothing;
};
template <typename K>
  requires requires { typename K::Status; }
struct StatusOf<K> {
  using Type = typename K::Status;
};

// The members of a resource that do not depend on its kind.
struct ResourceBase {
  Metadata metadata;
  // In JSON, these two are part of the status.
  std::vector<Condition> conditions;
  int64_t observed_generation = 0;

  [[nodiscard]] bool deleting() const { return metadata.deleting(); }
  // True if that condition holds, and was judged on the present generation.
  [[nodiscard]] bool is(std::string_view condition_type) const;
};

// One object of kind K.
template <typename K>
struct Resource : ResourceBase {
  Resource() = default;
  explicit Resource(std::string name, typename K::Spec wanted = {}) : spec(std::move(wanted)) {
    metadata.name = std::move(name);
  }

  typename K::Spec spec;
  typename StatusOf<K>::Type status;
};

// A kind with the layout of its structs: the compiled part of the templates below.
class Shape {
 public:
  Shape(Kind kind, const Fields& spec, const Fields& status);

  [[nodiscard]] const KindPtr& info() const { return info_; }
  [[nodiscard]] const resource::Type& type() const { return info_->type; }
  [[nodiscard]] bool is_foreign() const { return kind_.foreign; }
  [[nodiscard]] Json definition() const;  // A CustomResourceDefinition.

  [[nodiscard]] Object encode(const ResourceBase& base, const void* spec, const void* status) const;
  [[nodiscard]] Result<> decode(const Object& object, ResourceBase& base, void* spec,
                                void* status) const;

 private:
  Kind kind_;
  KindPtr info_;
  const Fields& spec_;
  const Fields& status_;
};

template <typename K>
const Shape& shape_of() {
  static const Shape shape(K::kind(), fields_of<typename K::Spec>(),
                           fields_of<typename StatusOf<K>::Type>());
  return shape;
}

template <typename K>
[[nodiscard]] const resource::Type& type_of() {
  return shape_of<K>().type();
}

template <typename K>
[[nodiscard]] Json definition_of() {
  return shape_of<K>().definition();
}

template <typename K>
[[nodiscard]] Object encode(const Resource<K>& resource) {
  return shape_of<K>().encode(resource, &resource.spec, &resource.status);
}

template <typename K>
[[nodiscard]] Result<Resource<K>> decode(const Object& object) {
  Resource<K> resource;
  KEELSON_TRY(shape_of<K>().decode(object, resource, &resource.spec, &resource.status));
  return resource;
}

template <typename K>
[[nodiscard]] Result<Resource<K>> decode(Json json) {
  KEELSON_LET(object, Object::from_json(shape_of<K>().info(), std::move(json)));
  return decode<K>(object);
}

}  // namespace keelson::controllers
