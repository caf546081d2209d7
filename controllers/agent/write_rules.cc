#include "controllers/agent/write_rules.h"

#include <algorithm>
#include <initializer_list>

#include "controllers/process/kind.h"
#include "controllers/service/kind.h"
#include "controllers/volume/kind.h"

namespace keelson::agent {
namespace {

using resource::member;
using resource::Subresource;
using resource::text_of;
using resource::Verb;

bool has_only(const Json& object, std::initializer_list<std::string_view> names) {
  if (!object.is_object()) return false;
  const auto& members = object.get_ref<const Json::object_t&>();
  return std::ranges::all_of(members, [&](const auto& entry) {
    return std::ranges::find(names, entry.first) != names.end();
  });
}

Json without(const Json& finalizers, const char* own) {
  Json others = Json::array();
  for (const Json& finalizer : finalizers) {
    if (finalizer != own) others.push_back(finalizer);
  }
  return others;
}

Reply<> check_finalizers(Table table, const resource::Write& write, const Json& current) {
  const char* own =
      table == Table::processes ? process::process_finalizer : volume::volume_finalizer;
  const Json& wanted = member(write.body, "metadata", "finalizers");
  if (has_only(write.body, {"metadata"}) &&
      has_only(member(write.body, "metadata"), {"finalizers"}) && wanted.is_array() &&
      without(wanted, own) == without(member(current, "metadata", "finalizers"), own)) {
    return {};
  }
  return resource::forbidden(
      write.ref, fmt::format("a node may change only the status, and the finalizer {}", own));
}

Reply<> check_status(Table table, const resource::Write& write, const Json& current) {
  const Json& patch = member(write.body, "status");
  if (!has_only(write.body, {"status"}) || !patch.is_object()) {
    return resource::forbidden(write.ref, "a node's patch of a status may hold nothing else");
  }
  if (table != Table::processes) return {};
  for (const char* placement : {"node", "movingTo"}) {
    const Json& wanted = member(patch, placement);
    const bool lets_go = wanted.is_null() || (wanted.is_string() && text_of(wanted).empty());
    if (lets_go || wanted == member(current, "status", placement)) continue;
    return resource::forbidden(
        write.ref, fmt::format("a node may clear status.{}, but not set it", placement));
  }
  return {};
}

}  // namespace

Reply<> check_own_write(Table table, const resource::Write& write, const Json& current) {
  if (write.verb != Verb::merge_patch) {
    return resource::forbidden(write.ref, "a node may change it only by a merge patch");
  }
  if (write.subresource == Subresource::status) return check_status(table, write, current);
  if (write.subresource == Subresource::none) return check_finalizers(table, write, current);
  return resource::forbidden(write.ref, "a node may not write that subresource");
}

Reply<> check_volume_report(const resource::Write& write, std::string_view node) {
  const Json& metadata = member(write.body, "metadata");
  if (has_only(metadata, {"name", "namespace", "labels", "annotations", "finalizers"}) &&
      without(member(metadata, "finalizers"), volume::volume_finalizer).empty() &&
      node_of(Table::volumes, write.body) == node &&
      member(write.body, "spec", "request").is_null()) {
    return {};
  }
  return resource::forbidden(
      write.ref, "a node may create only a Volume on itself, with no owner and no request");
}

Reply<resource::Ref> check_event(const resource::Write& write) {
  const Json& about = member(write.body, "involvedObject");
  const std::string_view kind = text_of(member(about, "kind"));
  const std::string name(text_of(member(about, "name")));
  const bool is_plain = write.verb == Verb::apply && write.subresource == Subresource::none &&
                        has_only(member(write.body, "metadata"), {"name", "namespace"});
  // Data that is found or set aside has no Volume here, so the Event is about its Namespace.
  if (is_plain && kind == "Namespace" && write.ref.ns == "default") {
    return resource::Ref{resource::types::namespaces(), {}, name};
  }
  if (is_plain && text_of(member(about, "namespace")) == write.ref.ns) {
    for (const controllers::Shape* shape :
         {&controllers::shape_of<process::Process>(), &controllers::shape_of<volume::Volume>(),
          &controllers::shape_of<service::Service>()}) {
      if (shape->info()->kind == kind) return resource::Ref{shape->type(), write.ref.ns, name};
    }
  }
  return resource::forbidden(write.ref, "a node may only apply Events about what it looks after");
}

}  // namespace keelson::agent
