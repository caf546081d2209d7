#include "api/patch/managers.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

namespace keelson::patch {
namespace {

using schema::text_field;

bool is_update(const Json& entry) { return text_field(entry, "operation") == "Update"; }

// One who applies is the same manager in every version; one who updates is not.
auto identity_of(const Json& entry) {
  return std::tuple(is_update(entry), text_field(entry, "manager"),
                    is_update(entry) ? text_field(entry, "apiVersion") : std::string_view(),
                    text_field(entry, "subresource"));
}

auto sort_key(const Json& entry) {
  return std::tuple(is_update(entry), text_field(entry, "time"), text_field(entry, "manager"),
                    text_field(entry, "apiVersion"), text_field(entry, "subresource"));
}

Json new_entry(const Writer& writer, Operation operation) {
  Json entry(Json::value_t::object);
  auto& fields = entry.get_ref<Json::object_t&>();
  const auto add = [&](const char* name, std::string_view text) {
    if (!text.empty()) fields.emplace_hint(fields.end(), name, text);
  };
  add("apiVersion", writer.api_version);
  add("fieldsType", "FieldsV1");
  add("manager", writer.manager);
  add("operation", operation == Operation::apply ? "Apply" : "Update");
  add("subresource", writer.subresource);
  return entry;
}

bool normalize_entry(Json& entry) {
  if ((!is_update(entry) && text_field(entry, "operation") != "Apply") ||
      text_field(entry, "apiVersion").empty() || text_field(entry, "fieldsType") != "FieldsV1") {
    return false;
  }
  FieldSet& fields = entry["fieldsV1"];
  if (fields.is_object()) fields.erase(".");
  if (!fields.empty()) return normalize(fields);
  fields = nullptr;
  return true;
}

// Checks entries that a client wrote. Of two for one manager, the later counts.
bool normalize_entries(Json& entries) {
  if (!entries.is_array() || !std::ranges::all_of(entries, normalize_entry)) return false;
  std::map<decltype(identity_of(entries)), Json*> latest;
  for (Json& entry : entries) {
    if (Json* earlier = std::exchange(latest[identity_of(entry)], &entry)) {
      (*earlier)["fieldsV1"] = nullptr;
    }
  }
  return true;
}

Json take_managed_fields(Json& object) {
  if (managed_fields_of(&object) == nullptr) return nullptr;
  return std::move(object["metadata"]["managedFields"]);
}

// The entries that an update starts from.
Json starting_entries(const Json* old, Json sent, const Writer& writer) {
  const Json* stored = managed_fields_of(old);
  if (stored != nullptr && *stored == sent) return sent;
  if (writer.subresource.empty() && !sent.empty()) {
    if (sent.is_array() && sent.size() == 1 && sent.front().empty()) return nullptr;
    if (normalize_entries(sent)) return sent;
  }
  return stored != nullptr ? *stored : Json();
}

bool equal_but_for(const Json& a, const Json& b, std::string_view exception) {
  if (!a.is_object() || !b.is_object()) return a == b;
  const auto within = [&](const Json& some, const Json& other, bool compare_values) {
    return std::ranges::all_of(some.get_ref<const Json::object_t&>(), [&](const auto& field) {
      if (field.first == exception) return true;
      const Json* counterpart = schema::find_field(&other, field.first);
      return counterpart != nullptr && (!compare_values || *counterpart == field.second);
    });
  };
  return within(a, b, true) && within(b, a, false);
}

}  // namespace

const Json* managed_fields_of(const Json* object) {
  return schema::find_field(schema::find_field(object, "metadata"), "managedFields");
}

const FieldSet& fields_of(const Json& entry) {
  static const FieldSet none;
  const FieldSet* fields = schema::find_field(&entry, "fieldsV1");
  return fields != nullptr ? *fields : none;
}

Managers::Managers(Json entries) {
  if (entries.is_array()) entries_ = std::move(entries.get_ref<Json::array_t&>());
}

Json& Managers::entry(const Writer& writer, Operation operation) {
  const bool updates = operation == Operation::update;
  const auto found = std::ranges::find(
      entries_,
      std::tuple(updates, writer.manager, updates ? writer.api_version : std::string_view(),
                 writer.subresource),
      identity_of);
  return found != entries_.end() ? *found : entries_.emplace_back(new_entry(writer, operation));
}

void Managers::release(const FieldSet& fields, const Json* keeper) {
  if (fields.is_null()) return;
  for (Json& entry : entries_) {
    if (&entry != keeper) subtract(entry["fieldsV1"], fields);
  }
}

void Managers::record_update(const Writer& writer, Difference difference) {
  release(difference.removed);
  if (difference.written.is_null()) return;
  // A Scale has the managers of its one field, and like any object stays untracked if it has none.
  if (writer.subresource == "scale" && std::ranges::all_of(entries_, [&](const Json& entry) {
        return intersect(fields_of(entry), difference.written).is_null();
      })) {
    return;
  }
  Json& own = entry(writer, Operation::update);
  release(difference.written, &own);
  unite(own["fieldsV1"], std::move(difference.written));
  own["time"] = writer.time;
}

void Managers::merge_oldest_updaters() {
  auto updaters = static_cast<std::size_t>(std::ranges::count_if(entries_, is_update));
  std::map<std::string, Json*> buckets;
  for (Json& entry : entries_) {
    if (updaters <= max_updaters) break;
    if (!is_update(entry)) continue;
    const auto [bucket, is_first] = buckets.try_emplace(entry["apiVersion"], &entry);
    if (is_first) continue;
    Json& ancient = *bucket->second;
    unite(ancient["fieldsV1"], std::exchange(entry["fieldsV1"], nullptr));
    ancient["manager"] = "ancient-changes";
    ancient.erase("subresource");
    if (entry.contains("time")) ancient["time"] = entry["time"];
    --updaters;
  }
}

void Managers::store(Json& object) && {
  const auto tidy = [this] {
    std::erase_if(entries_, [](const Json& entry) { return fields_of(entry).empty(); });
    std::ranges::sort(entries_, {}, sort_key);
  };
  tidy();
  if (entries_.size() > max_updaters) {
    merge_oldest_updaters();
    tidy();
  }
  Json& metadata = object["metadata"];
  if (!metadata.is_object()) metadata = Json::object();
  if (entries_.empty()) {
    metadata.erase("managedFields");
  } else {
    metadata["managedFields"] = std::move(entries_);
  }
}

void record_update(const schema::Schema& schema, const Json* old, Json& next,
                   const Writer& writer) {
  Managers managers(starting_entries(old, take_managed_fields(next), writer));
  // An object whose managers were cleared stays untracked until somebody applies to it.
  const bool creates = schema::find_field(schema::find_field(old, "metadata"), "uid") == nullptr;
  if (creates || !managers.empty()) {
    managers.record_update(writer, compare(schema.root(), old, next, writer.reach));
  }
  std::move(managers).store(next);
}

bool same_but_for_times(const Json& old, const Json& next) {
  const Json* old_entries = managed_fields_of(&old);
  const Json* next_entries = managed_fields_of(&next);
  if (old_entries == nullptr || next_entries == nullptr) return old == next;
  if (old_entries->size() != next_entries->size() || !equal_but_for(old, next, "metadata") ||
      !equal_but_for(old["metadata"], next["metadata"], "managedFields")) {
    return false;
  }
  // A new time also moves an entry in the order.
  std::map<decltype(identity_of(old)), const Json*> before;
  for (const Json& entry : *old_entries) before[identity_of(entry)] = &entry;
  return std::ranges::all_of(*next_entries, [&](const Json& entry) {
    const auto found = before.find(identity_of(entry));
    return found != before.end() && equal_but_for(*found->second, entry, "time");
  });
}

}  // namespace keelson::patch
