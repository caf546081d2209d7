#include "controllers/runtime/merge_patch.h"

namespace keelson::controllers {
namespace {

// What a user may write of an object.
Json writable_part(const Object& object) {
  Json part = object.content.is_object() ? object.content : Json::object();
  part.erase("status");
  const Metadata& all = object.metadata;
  // These two are written even when empty, so that removing the last entry names it.
  part["metadata"] = encode_fields(Metadata{.owners = all.owners, .finalizers = all.finalizers});
  part["metadata"]["labels"] = all.labels;
  part["metadata"]["annotations"] = all.annotations;
  return part;
}

}  // namespace

Json merge_patch_for(const Json& before, const Json& members) {
  Json patch = Json::object();
  for (const auto& [name, value] : members.get_ref<const Json::object_t&>()) {
    const Json& old = resource::member(before, name);
    if (old == value) continue;
    patch[name] = old.is_object() && value.is_object() ? merge_patch_between(old, value) : value;
  }
  return patch;
}

Json merge_patch_between(const Json& before, const Json& after) {
  Json patch = merge_patch_for(before, after);
  for (const auto& [name, value] : before.get_ref<const Json::object_t&>()) {
    if (!after.contains(name)) patch[name] = nullptr;
  }
  return patch;
}

resource::Write update_between(const Object& before, const Object& after) {
  auto write = resource::Write::patch(
      before.ref(), merge_patch_between(writable_part(before), writable_part(after)));
  write.if_version = before.metadata.version;
  write.if_uid = before.metadata.uid;
  return write;
}

}  // namespace keelson::controllers
