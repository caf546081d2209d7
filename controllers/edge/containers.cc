#include "controllers/edge/containers.h"

#include "controllers/placement/protocol.h"

namespace keelson::edge {
namespace {

using resource::Json;
using resource::Write;

Result<std::optional<std::string>> find_occupant(resource::Client& client,
                                                 const resource::Type& type,
                                                 const std::string& name) {
  const bool is_namespace = type == resource::types::namespaces();
  KEELSON_LET(kinds, client.discover());
  for (const resource::KindInfo& kind : kinds) {
    const bool belongs = is_namespace ? kind.namespaced && kind.type != resource::types::events()
                                      : kind.type.qualified_name() == name;
    if (!belongs || !kind.preferred) continue;
    KEELSON_LET(page, client.list(kind.type, {.ns = is_namespace ? name : ""},
                                  {.limit = 1, .metadata_only = true}));
    if (!page.items.empty()) return placement::ObjectKey::of(kind.type, page.items[0]).title();
  }
  return std::nullopt;
}

// Takes away the finalizer that would have the container emptied, in the commit that adds it.
resource::Commit removal_alone(const resource::Type& type, const Json& container) {
  const resource::Ref ref = resource::ref_to(type, container);
  Write removal = Write::remove(ref);
  removal.if_version = resource::resource_version_of(container);
  Json patch;
  if (type == resource::types::namespaces()) {
    patch["spec"]["finalizers"] = Json::array();
    return {{std::move(removal), Write::patch(ref, patch, resource::Subresource::finalize)}};
  }
  patch["metadata"]["finalizers"] = resource::member(container, "metadata", "finalizers");
  return {{std::move(removal), Write::patch(ref, patch)}};
}

}  // namespace

Result<std::optional<std::string>> remove_if_empty(resource::Client& client,
                                                   const resource::Type& type,
                                                   const Json& container) {
  const std::string name(resource::name_of(container));
  KEELSON_LET(occupant, find_occupant(client, type, name));
  if (occupant) return occupant;
  KEELSON_LET(written, client.commit(removal_alone(type, container)));
  if (type != resource::types::namespaces() || written.back().effect != resource::Effect::deleted) {
    return std::nullopt;
  }
  auto latecomer = find_occupant(client, type, name);
  if (latecomer && !*latecomer) return std::nullopt;
  Json again = container;
  for (const char* field : {"uid", "resourceVersion", "managedFields"})
    again["metadata"].erase(field);
  KEELSON_TRY(client.create(type, std::move(again)));
  return latecomer;
}

}  // namespace keelson::edge
