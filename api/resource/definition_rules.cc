// The rules of CustomResourceDefinition. A definition is served as soon as it is stored, so the
// write itself sets the status that Kubernetes' controllers would set a moment later.
#include <absl/strings/ascii.h>

#include <algorithm>
#include <set>

#include "api/resource/columns.h"
#include "api/resource/rules.h"

namespace keelson::resource {
namespace {

std::string lower_case(const Json& text) {
  return absl::AsciiStrToLower(std::string(text_of(text)));
}

bool lists(const Json& list, const Json& item) {
  return std::find(list.begin(), list.end(), item) != list.end();
}

void set_definition_defaults(Json& definition) {
  if (!member(definition, "spec", "names", "kind").is_string()) return;
  Json& spec = definition["spec"];
  Json& names = spec["names"];
  if (text_of(member(names, "singular")).empty()) names["singular"] = lower_case(names["kind"]);
  if (text_of(member(names, "listKind")).empty()) {
    names["listKind"] = names["kind"].get<std::string>() + "List";
  }
  if (member(spec, "preserveUnknownFields") == false) spec.erase("preserveUnknownFields");
}

void add_condition(Json& status, std::string_view type, std::string_view reason,
                   std::string_view message, std::string_view now) {
  Json& conditions = status["conditions"];
  if (!conditions.is_array()) conditions = Json::array();
  for (const Json& condition : conditions) {
    if (text_of(member(condition, "type")) == type) return;
  }
  conditions.push_back({{"type", type},
                        {"status", "True"},
                        {"lastTransitionTime", now},
                        {"reason", reason},
                        {"message", message}});
}

void prepare_definition(Json& definition, const Json*, Subresource, std::string_view now) {
  Json& status = definition["status"];
  if (!status.is_object()) status = Json::object();
  if (const Json& names = member(definition, "spec", "names"); names.is_object()) {
    status["acceptedNames"] = names;
  }
  add_condition(status, "NamesAccepted", "NoConflicts", "no conflicts found", now);
  add_condition(status, "Established", "InitialNamesAccepted",
                "the initial names have been accepted", now);
  Json& stored = status["storedVersions"];
  if (!stored.is_array()) stored = Json::array();
  for (const Json& version : member(definition, "spec", "versions")) {
    const Json& name = member(version, "name");
    if (member(version, "storage") == true && name.is_string() && !lists(stored, name)) {
      stored.push_back(name);
    }
  }
}

void check_name(names::Rule rule, const std::string& field, const std::string& name,
                schema::Causes& causes) {
  for (const std::string& fault : rule(name)) causes.push_back(schema::invalid(field, name, fault));
}

void check_group(const Json& definition, schema::Causes& causes) {
  const std::string group(text_of(member(definition, "spec", "group")));
  check_name(names::dns_subdomain, "spec.group", group, causes);
  if (group.find('.') == std::string::npos) {
    causes.push_back(
        schema::invalid("spec.group", group, "should be a domain with at least one dot"));
  }
  if (group == "authorization.k8s.io" || group == "authentication.k8s.io") {
    causes.push_back(schema::forbidden("spec.group", "this group is built in"));
  }
  const std::string dotted = "." + group;
  const bool guarded = dotted.ends_with(".k8s.io") || dotted.ends_with(".kubernetes.io");
  constexpr std::string_view approval = "api-approved.kubernetes.io";
  if (guarded && text_of(member(definition, "metadata", "annotations", approval)).empty()) {
    causes.push_back(schema::required(
        fmt::format("metadata.annotations[{}]", approval),
        fmt::format(R"(protected groups must have approval annotation "{}")", approval)));
  }
}

void check_names(const Json& definition, schema::Causes& causes) {
  const Json& spec = member(definition, "spec");
  const Json& all = member(spec, "names");
  if (name_of(definition) !=
      fmt::format("{}.{}", text_of(member(all, "plural")), text_of(member(spec, "group")))) {
    causes.push_back(schema::invalid("metadata.name", name_of(definition),
                                     R"(must be spec.names.plural+"."+spec.group)"));
  }
  // A lone name is a list of one to this loop.
  for (const char* field : {"plural", "singular", "shortNames", "categories"}) {
    for (const Json& name : member(all, field)) {
      check_name(names::dns_1035_label, fmt::format("spec.names.{}", field),
                 std::string(text_of(name)), causes);
    }
  }
  for (const char* field : {"kind", "listKind"}) {
    check_name(names::dns_1035_label, fmt::format("spec.names.{}", field),
               lower_case(member(all, field)), causes);
  }
  if (member(all, "kind") == member(all, "listKind")) {
    causes.push_back(schema::invalid("spec.names.listKind", member(all, "listKind"),
                                     "kind and listKind may not be the same"));
  }
}

void check_versions(const Json& definition, schema::Causes& causes) {
  std::set<std::string, std::less<>> seen;
  int storage_versions = 0;
  std::size_t index = 0;
  for (const Json& version : member(definition, "spec", "versions")) {
    const std::string field = fmt::format("spec.versions[{}].name", index++);
    const std::string name(text_of(member(version, "name")));
    check_name(names::dns_1035_label, field, name, causes);
    if (!seen.insert(name).second) causes.push_back(schema::duplicate(field, name));
    storage_versions += member(version, "storage") == true ? 1 : 0;
  }
  if (storage_versions != 1) {
    causes.push_back(schema::invalid_unshown(
        "spec.versions", "must have exactly one version marked as storage version"));
  }
  index = 0;
  for (const Json& stored : member(definition, "status", "storedVersions")) {
    const std::string field = fmt::format("status.storedVersions[{}]", index++);
    if (seen.contains(text_of(stored))) continue;
    causes.push_back(schema::invalid(field, stored,
                                     "must appear in spec.versions until its objects have been "
                                     "rewritten and it is taken out of status.storedVersions"));
  }
}

void check_supported(const Json& spec, schema::Causes& causes) {
  if (member(spec, "conversion", "strategy") != "None" ||
      !member(spec, "conversion", "webhook").is_null()) {
    causes.push_back(schema::forbidden(
        "spec.conversion", "conversion webhooks are not supported: use the strategy None"));
  }
  if (member(spec, "preserveUnknownFields") == true) {
    causes.push_back(schema::invalid(
        "spec.preserveUnknownFields", true,
        "cannot set to true, set x-kubernetes-preserve-unknown-fields in the schema instead"));
  }
}

void check_fixed_fields(const Json& spec, const Json& old_spec, schema::Causes& causes) {
  const auto check = [&](const char* field, const Json& value, const Json& old_value) {
    if (value != old_value) causes.push_back(schema::invalid(field, value, "field is immutable"));
  };
  check("spec.scope", member(spec, "scope"), member(old_spec, "scope"));
  check("spec.names.kind", member(spec, "names", "kind"), member(old_spec, "names", "kind"));
}

schema::Causes validate_definition(const Json& definition, const Json* old) {
  schema::Causes causes;
  const Json& spec = member(definition, "spec");
  check_group(definition, causes);
  check_names(definition, causes);
  check_versions(definition, causes);
  check_supported(spec, causes);
  if (old) check_fixed_fields(spec, member(*old, "spec"), causes);
  if (!causes.empty() || (old && spec == member(*old, "spec"))) return causes;
  auto kinds = compile_kinds(definition, Revision{1});
  return kinds ? causes : std::move(kinds.error().causes);
}

Reply<> begin_definition_deletion(Json& definition, std::string_view now) {
  if (!has_finalizer(definition, finalizers::definition)) {
    definition["metadata"]["finalizers"].push_back(finalizers::definition);
  }
  add_condition(definition["status"], "Terminating", "InstanceDeletionPending",
                "the definition goes once its objects have been deleted", now);
  return {};
}

std::vector<Column> definition_columns() {
  return {name_column(), {"Created At", "date", [](const Json& definition, WallTime) {
                            return member(definition, "metadata", "creationTimestamp");
                          }}};
}

}  // namespace

const Rules& definition_rules() {
  static constexpr Rules rules{.typed = true,
                               .blank = R"({"spec":{"names":{}}})",
                               .set_defaults = set_definition_defaults,
                               .prepare = prepare_definition,
                               .validate = validate_definition,
                               .begin_deletion = begin_definition_deletion,
                               .columns = definition_columns};
  return rules;
}

}  // namespace keelson::resource
