// api/patch/managers.h: an object's `metadata.managedFields` while a write changes them.
#pragma once

#include <string_view>
#include <vector>

#include "api/patch/field_set.h"

namespace keelson::patch {

// Beyond this many managers that update, the oldest are merged into "ancient-changes".
inline constexpr std::size_t max_updaters = 10;

enum class Operation { apply, update };

// The stored entries of `object`, or null.
[[nodiscard]] const Json* managed_fields_of(const Json* object);

class Managers {
 public:
  // `entries` are stored ones, or null.
  explicit Managers(Json entries = nullptr);

  [[nodiscard]] bool empty() const { return entries_.empty(); }
  [[nodiscard]] const std::vector<Json>& entries() const { return entries_; }

  // The writer's entry, which is added if it is absent. Any other change invalidates it.
  Json& entry(const Writer& writer, Operation operation);
  // Takes the fields from every manager but `keeper`.
  void release(const FieldSet& fields, const Json* keeper = nullptr);
  // Gives the writer what it wrote, whoever owned it before.
  void record_update(const Writer& writer, Difference difference);

  // Drops the entries that own nothing, and puts the rest into `object` in Kubernetes' order.
  void store(Json& object) &&;

 private:
  void merge_oldest_updaters();

  std::vector<Json> entries_;
};

[[nodiscard]] const FieldSet& fields_of(const Json& entry);

}  // namespace keelson::patch
