#include "api/patch/apply.h"

#include <fmt/format.h>

#include <map>
#include <utility>

#include "api/patch/managers.h"
#include "api/patch/merge.h"
#include "api/schema/metadata.h"

namespace keelson::patch {
namespace {

constexpr std::string_view last_applied_key = "kubectl.kubernetes.io/last-applied-configuration";

const Json* annotations_of(const Json* object) {
  return schema::find_field(schema::find_field(object, "metadata"), "annotations");
}

// What `kubectl apply` last sent from the client side, if kubectl now applies on the server.
std::string_view client_side_config(const Json* live, const Writer& writer) {
  const Json* annotations = writer.manager == "kubectl" ? annotations_of(live) : nullptr;
  return annotations != nullptr ? schema::text_field(*annotations, last_applied_key) : "";
}

// kubectl may take over the fields that it set from the client side, unless they changed since.
FieldSet client_side_fields(const schema::Node& root, const Json& live, const Writer& writer) {
  const auto config = parse_shallow(client_side_config(&live, writer));
  if (!config || !config->is_object() || !check_config(root, *config).empty()) return nullptr;
  FieldSet fields = applied_fields(root, *config, writer.reach);
  subtract(fields, compare(root, &*config, live, writer.reach).written);
  return fields;
}

// Keeps kubectl's annotation true, so that the user can go back to applying from the client side.
std::string next_client_side_config(Json config) {
  if (annotations_of(&config) != nullptr && config["metadata"]["annotations"].is_object()) {
    config["metadata"]["annotations"].erase(last_applied_key);
  }
  return schema::to_text(config) + '\n';
}

void set_client_side_config(Json& object, std::string config) {
  Json& annotations = object["metadata"]["annotations"];
  annotations[last_applied_key] = std::move(config);
  if (schema::to_text(annotations).size() > schema::max_annotation_bytes) {
    annotations.erase(last_applied_key);
  }
}

std::string manager_name(const Json& entry) {
  std::string name = schema::to_text(schema::text_field(entry, "manager"));
  if (const auto subresource = schema::text_field(entry, "subresource"); !subresource.empty()) {
    name += " with subresource " + schema::to_text(subresource);
  }
  if (schema::text_field(entry, "operation") == "Update") {
    name.append(" using ").append(schema::text_field(entry, "apiVersion"));
  }
  return name;
}

Patched<void> check_conflicts(const Managers& managers, const Json& own, const FieldSet& written) {
  std::map<std::string, std::vector<std::string>> by_manager;
  schema::Causes causes;
  for (const Json& entry : managers.entries()) {
    if (&entry == &own || causes.size() >= schema::max_causes) continue;
    for (std::string& path : paths_of(intersect(fields_of(entry), written))) {
      causes.push_back({"FieldManagerConflict", "conflict with " + manager_name(entry), path});
      by_manager[manager_name(entry)].push_back(std::move(path));
    }
  }
  if (causes.empty()) return {};
  std::string message;
  if (causes.size() == 1) {
    message =
        fmt::format("Apply failed with 1 conflict: {}: {}", causes[0].message, causes[0].field);
  } else {
    std::vector<std::string> parts;
    parts.reserve(by_manager.size());
    for (const auto& [name, paths] : by_manager) {
      parts.push_back(fmt::format("conflicts with {}:\n- {}", name, fmt::join(paths, "\n- ")));
    }
    message =
        fmt::format("Apply failed with {} conflicts: {}", causes.size(), fmt::join(parts, "\n"));
  }
  return tl::unexpected(Refusal{Refusal::Kind::conflict, std::move(message), std::move(causes)});
}

Patched<void> check_applied(const schema::Node& root, const Json& config) {
  if (!config.is_object())
    return refuse(Refusal::Kind::malformed, "what is applied must be an object");
  if (const Json* entries = managed_fields_of(&config); entries != nullptr && !entries->empty()) {
    return refuse(Refusal::Kind::malformed, "metadata.managedFields must be nil");
  }
  schema::Causes causes = check_config(root, config);
  if (causes.empty()) return {};
  std::string message = "failed to create typed patch object: " + schema::describe(causes);
  return tl::unexpected(Refusal{Refusal::Kind::failed, std::move(message), std::move(causes)});
}

Managers managers_before(const schema::Node& root, const Json* live, const Writer& writer) {
  if (const Json* entries = managed_fields_of(live)) return Managers(*entries);
  Managers managers;
  if (live != nullptr) {
    Writer unknown = writer;
    unknown.manager = "before-first-apply";
    managers.record_update(unknown, compare(root, nullptr, *live, writer.reach));
  }
  return managers;
}

}  // namespace

Patched<Json> apply(const schema::Schema& schema, const Json* live, Json config,
                    const Writer& writer, bool force) {
  const schema::Node& root = schema.root();
  if (auto checked = check_applied(root, config); !checked) return tl::unexpected(checked.error());
  const bool from_client_side = !client_side_config(live, writer).empty();
  std::string annotation = from_client_side ? next_client_side_config(config) : "";

  Managers managers = managers_before(root, live, writer);
  Json& own = managers.entry(writer, Operation::apply);
  own["apiVersion"] = writer.api_version;
  const FieldSet before =
      std::exchange(own["fieldsV1"], applied_fields(root, config, writer.reach));

  Json next = live != nullptr ? *live : Json();
  merge_config(root, next, std::move(config));
  if (!before.is_null() && before != fields_of(own)) {
    std::vector<const FieldSet*> owned;
    for (const Json& entry : managers.entries()) owned.push_back(&fields_of(entry));
    remove_abandoned(root, next, before, owned);
  }

  if (managers.entries().size() > 1) {
    const Difference difference = compare(root, live, next, writer.reach);
    if (!force) {
      FieldSet contested = difference.written;
      if (from_client_side) subtract(contested, client_side_fields(root, *live, writer));
      if (auto clear = check_conflicts(managers, own, contested); !clear) {
        return tl::unexpected(std::move(clear.error()));
      }
    }
    managers.release(difference.written, &own);
    managers.release(difference.removed, &own);
  }
  if (live == nullptr || next != *live) own["time"] = writer.time;
  std::move(managers).store(next);
  if (from_client_side) set_client_side_config(next, std::move(annotation));
  return next;
}

}  // namespace keelson::patch
