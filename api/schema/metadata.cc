#include "api/schema/metadata.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "api/cel/text.h"
#include "api/schema/checks.h"
#include "api/schema/walk.h"

namespace keelson::schema {
namespace {

Cause mistyped(const Json& value, const Path& path, std::string_view wanted) {
  return wrong_type(path.text(), type_name(type_of(value)), fmt::format("must be {}", wanted));
}

bool is_time_field(std::string_view name) { return name.ends_with("Timestamp") || name == "time"; }

// A null field is absent, but a null item would stay in its list.
std::optional<Cause> find_mistyped(const Node& node, const Json& value, const Path& path) {
  if (!has_type(value, node)) {
    return mistyped(value, path, fmt::format("of type {}", type_name(node.type)));
  }
  if (node.type == Type::array) {
    for (std::size_t i = 0; i < value.size(); ++i) {
      if (auto cause = find_mistyped(*node.items, value[i], path.item(i))) return cause;
    }
  }
  if (node.type != Type::object) return std::nullopt;
  for (const auto& [name, child] : value.get_ref<const Json::object_t&>()) {
    const Node* declared = node.field(name);
    if (declared == nullptr || child.is_null()) continue;
    if (auto cause = find_mistyped(*declared, child, path.field(name))) return cause;
    if (!node.additional && is_time_field(name) &&
        !cel::parse_timestamp(child.get_ref<const std::string&>())) {
      return invalid(path.field(name).text(), child, "must be a time such as 2006-01-02T15:04:05Z");
    }
  }
  return std::nullopt;
}

const Json& field_or_null(const Json& object, std::string_view name) {
  static const Json null;
  const Json* value = find_field(&object, name);
  return value != nullptr ? *value : null;
}

class MetadataCheck {
 public:
  MetadataCheck(const Json& metadata, std::string_view field) : metadata_(metadata), path_(field) {}

  Causes run(names::Rule name_rule) && {
    if (const auto start = text_field(metadata_, "generateName"); !start.empty()) {
      report("generateName", start, names::prefix(name_rule, start));
    }
    if (const auto name = text_field(metadata_, "name"); !name.empty()) {
      report("name", name, name_rule(name));
    }
    if (const auto name = text_field(metadata_, "namespace"); !name.empty()) {
      report("namespace", name, names::dns_label(name));
    }
    check_labels();
    check_annotations();
    check_owners();
    check_finalizers();
    return std::move(causes_);
  }

 private:
  void report(std::string_view field, const Json& value, std::string_view fault) {
    if (causes_.size() < max_causes) {
      causes_.push_back(invalid(path_.field(field).text(), value, fault));
    }
  }

  void report(std::string_view field, std::string_view text, const names::Faults& faults) {
    for (const std::string& fault : faults) report(field, Json(text), fault);
  }

  void check_labels() {
    const Json& labels = field_or_null(metadata_, "labels");
    if (!labels.is_object()) return;
    for (const auto& [key, value] : labels.get_ref<const Json::object_t&>()) {
      report("labels", key, names::qualified_name(key));
      if (const auto* text = value.get_ptr<const std::string*>()) {
        report("labels", *text, names::label_value(*text));
      }
    }
  }

  void check_annotations() {
    const Json& annotations = field_or_null(metadata_, "annotations");
    if (!annotations.is_object()) return;
    std::size_t bytes = 0;
    for (const auto& [key, value] : annotations.get_ref<const Json::object_t&>()) {
      report("annotations", key, names::qualified_name(absl::AsciiStrToLower(key)));
      bytes += key.size() + (value.is_string() ? value.get_ref<const std::string&>().size() : 0);
    }
    if (bytes > max_annotation_bytes) {
      causes_.push_back(too_long(path_.field("annotations").text(), max_annotation_bytes));
    }
  }

  void check_owner(const Json& owner) {
    const std::string_view api_version = text_field(owner, "apiVersion");
    if (api_version.empty() || api_version.ends_with('/') ||
        std::ranges::count(api_version, '/') > 1) {
      report("ownerReferences.apiVersion", Json(api_version), "version must not be empty");
    }
    for (const char* name : {"kind", "name", "uid"}) {
      if (text_field(owner, name).empty()) {
        report(fmt::format("ownerReferences.{}", name), Json(""), "must not be empty");
      }
    }
    if (api_version == "v1" && text_field(owner, "kind") == "Event") {
      report("ownerReferences", owner, "/v1, Kind=Event is disallowed from being an owner");
    }
  }

  void check_owners() {
    const Json& owners = field_or_null(metadata_, "ownerReferences");
    std::vector<std::string> controllers;
    for (const Json& owner : owners) {
      check_owner(owner);
      if (field_or_null(owner, "controller") == true) {
        controllers.push_back(
            fmt::format("{}/{}", text_field(owner, "kind"), text_field(owner, "name")));
      }
    }
    if (controllers.size() > 1) {
      report("ownerReferences", owners,
             fmt::format("Only one reference can have Controller set to true. Found \"true\" in "
                         "references for {} and {}",
                         controllers[0], controllers[1]));
    }
  }

  void check_finalizers() {
    const Json& finalizers = field_or_null(metadata_, "finalizers");
    bool orphans = false;
    bool waits = false;
    for (const Json& finalizer : finalizers) {
      const auto* name = finalizer.get_ptr<const std::string*>();
      if (name == nullptr) continue;
      report("finalizers", *name, names::qualified_name(*name));
      orphans |= *name == "orphan";
      waits |= *name == "foregroundDeletion";
    }
    if (orphans && waits) {
      report("finalizers", finalizers,
             "finalizer orphan and foregroundDeletion cannot be both set");
    }
  }

  const Json& metadata_;
  Path path_;
  Causes causes_;
};

void check_embedded_type(const Json& object, const Path& path, Causes& causes) {
  for (const char* name : {"apiVersion", "kind"}) {
    const Json* value = find_field(&object, name);
    if (value == nullptr) {
      causes.push_back(required(path.field(name).text()));
    } else if (text_field(object, name).empty()) {
      causes.push_back(invalid(path.field(name).text(), *value,
                               value->is_string() ? "must not be empty" : "must be a string"));
    }
  }
  if (const auto version = text_field(object, "apiVersion"); std::ranges::count(version, '/') > 1) {
    causes.push_back(invalid(path.field("apiVersion").text(), version,
                             fmt::format("unexpected GroupVersion string: {}", version)));
  }
  const std::string kind(text_field(object, "kind"));
  if (const auto faults = names::dns_1035_label(absl::AsciiStrToLower(kind));
      !kind.empty() && !faults.empty()) {
    causes.push_back(invalid(path.field("kind").text(), kind,
                             fmt::format("may have mixed case, but should otherwise match: {}",
                                         fmt::join(faults, ","))));
  }
}

void check_embedded_resource(const Json& object, const Path& path, Causes& causes) {
  check_embedded_type(object, path, causes);
  const Json* metadata = find_field(&object, "metadata");
  if (metadata == nullptr) return;
  const std::string field = path.field("metadata").text();
  if (auto cause = find_mistyped_metadata(*metadata, field)) {
    causes.push_back(*std::move(cause));
    return;
  }
  std::ranges::move(validate_metadata(*metadata, names::path_segment, field),
                    std::back_inserter(causes));
}

}  // namespace

std::optional<Cause> find_mistyped_metadata(const Json& metadata, std::string_view field) {
  if (metadata.is_null()) return std::nullopt;
  return find_mistyped(metadata_node(), metadata, Path(field));
}

Causes validate_metadata(const Json& metadata, names::Rule name_rule, std::string_view field) {
  return MetadataCheck(metadata, field).run(name_rule);
}

void check_embedded(const Node& node, const Json& value, const Path& path, Causes& causes) {
  visit_children(node, value, nullptr, path, &Node::holds_resources,
                 [&](const Node& declared, const Json& child, const Json*, const Path& below) {
                   if (causes.size() >= max_causes) return;
                   if (declared.resource && child.is_object()) {
                     check_embedded_resource(child, below, causes);
                   }
                   check_embedded(declared, child, below, causes);
                 });
}

}  // namespace keelson::schema
