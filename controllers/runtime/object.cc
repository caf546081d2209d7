#include "controllers/runtime/object.h"

#include <algorithm>

namespace keelson::controllers {

std::string Key::text() const { return ns.empty() ? name : ns + "/" + name; }

std::string_view OwnerReference::group() const {
  const size_t slash = api_version.find('/');
  return std::string_view(api_version).substr(0, slash == std::string::npos ? 0 : slash);
}

void OwnerReference::fields(Fields& field) {
  field("apiVersion", api_version);
  field("kind", kind);
  field("name", name);
  field("uid", uid);
  field("controller", controller);
  field("blockOwnerDeletion", block_owner_deletion);
}

bool Metadata::has_finalizer(std::string_view finalizer) const {
  return std::ranges::find(finalizers, finalizer) != finalizers.end();
}

bool Metadata::is_owned_by(std::string_view owner_uid) const {
  return std::ranges::find(owners, owner_uid, &OwnerReference::uid) != owners.end();
}

void Metadata::fields(Fields& field) {
  field("name", name);
  field("namespace", ns);
  field("labels", labels);
  field("annotations", annotations);
  field("ownerReferences", owners);
  field("finalizers", finalizers);
  field("uid", uid);
  field("resourceVersion", version);
  field("generation", generation);
  field("creationTimestamp", created);
  field("deletionTimestamp", deleted);
}

void Condition::fields(Fields& field) {
  field("type", type).required().doc("What is being judged, in CamelCase.");
  field("status", status, {"Unknown", "True", "False"}).required();
  field("reason", reason).doc("Why, in CamelCase.");
  field("message", message).doc("Why, for a person.");
  field("observedGeneration", observed_generation).doc("The generation that was judged.");
  field("lastTransitionTime", since).doc("When the status last changed.");
}

const Condition* find_condition(const std::vector<Condition>& conditions, std::string_view type) {
  const auto found = std::ranges::find(conditions, type, &Condition::type);
  return found == conditions.end() ? nullptr : &*found;
}

void set_condition(std::vector<Condition>& conditions, Condition condition, Time now) {
  const auto found = std::ranges::find(conditions, condition.type, &Condition::type);
  const bool flips = found == conditions.end() || found->status != condition.status;
  condition.since = flips ? std::chrono::floor<std::chrono::seconds>(now) : found->since;
  (found == conditions.end() ? conditions.emplace_back() : *found) = std::move(condition);
}

Result<Object> Object::from_json(KindPtr kind, Json json) {
  Object object{.kind = std::move(kind)};
  const auto decoded =
      decode_with(fields_of<Metadata>(), resource::member(json, "metadata"), &object.metadata);
  if (!decoded) {
    return fail(Code::invalid_argument, "cannot read the metadata of a {}: {}", object.kind->kind,
                decoded.error().message);
  }
  for (const char* known : {"apiVersion", "kind", "metadata"}) json.erase(known);
  object.content = std::move(json);
  return object;
}

Json Object::to_json() const& { return Object(*this).to_json(); }

Json Object::to_json() && {
  Json json = std::move(content);
  json["apiVersion"] = kind->type.api_version();
  json["kind"] = kind->kind;
  json["metadata"] = encode_fields(metadata);
  return json;
}

std::string Object::title() const { return kind->kind + " " + metadata.key().text(); }

}  // namespace keelson::controllers
