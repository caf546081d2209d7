// controllers/runtime/object.h: an object of any kind, as caches hold it, and the parts that all
// kinds share.
#pragma once
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "api/resource/kind_info.h"
#include "controllers/runtime/fields.h"

namespace keelson::controllers {

// Names an object within its kind. `ns` is empty if the kind is cluster-scoped.
struct Key {
  std::string ns;
  std::string name;

  [[nodiscard]] std::string text() const;  // "default/web"
  auto operator<=>(const Key&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Key& key) {
    return Hash::combine(std::move(hash), key.ns, key.name);
  }
};

struct OwnerReference {
  std::string api_version;
  std::string kind;
  std::string name;
  std::string uid;
  bool controller = false;
  bool block_owner_deletion = false;

  [[nodiscard]] std::string_view group() const;
  void fields(Fields& field);
  bool operator==(const OwnerReference&) const = default;
};

struct Metadata {
  std::string name;
  std::string ns;
  std::map<std::string, std::string> labels;
  std::map<std::string, std::string> annotations;
  std::vector<OwnerReference> owners;
  std::vector<std::string> finalizers;
  // The server sets the rest.
  std::string uid;
  Revision version;
  int64_t generation = 0;
  Time created;
  std::optional<Time> deleted;  // When its deletion was asked for. Finalizers still hold it.

  [[nodiscard]] Key key() const { return {ns, name}; }
  [[nodiscard]] bool deleting() const { return deleted.has_value(); }
  [[nodiscard]] bool has_finalizer(std::string_view finalizer) const;
  [[nodiscard]] bool is_owned_by(std::string_view owner_uid) const;
  void fields(Fields& field);
};

struct Condition {
  enum class Status { unknown, yes, no };

  std::string type;
  Status status = Status::unknown;
  std::string reason;
  std::string message;
  int64_t observed_generation = 0;
  Time since;  // When `status` last changed.

  void fields(Fields& field);
  bool operator==(const Condition&) const = default;
};

// Null if there is none of that type.
[[nodiscard]] const Condition* find_condition(const std::vector<Condition>& conditions,
                                              std::string_view type);

// Adds or replaces the one of its type. Its time moves only when its status changes.
void set_condition(std::vector<Condition>& conditions, Condition condition, Time now);

using KindPtr = std::shared_ptr<const resource::KindInfo>;

struct Object {
  KindPtr kind;
  Metadata metadata;
  Json content;  // Every member but apiVersion, kind and metadata.

  // `metadata.managedFields` is dropped.
  [[nodiscard]] static Result<Object> from_json(KindPtr kind, Json json);
  [[nodiscard]] Json to_json() const&;
  [[nodiscard]] Json to_json() &&;

  [[nodiscard]] resource::Ref ref() const { return {kind->type, metadata.ns, metadata.name}; }
  [[nodiscard]] std::string title() const;  // "Process default/web"
  [[nodiscard]] bool deleting() const { return metadata.deleting(); }
};

using ObjectPtr = std::shared_ptr<const Object>;

}  // namespace keelson::controllers
