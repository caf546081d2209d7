#include "controllers/runtime/kind.h"

#include <absl/strings/ascii.h>

namespace keelson::controllers {
namespace {

// The members of a status that the runtime keeps.
struct CommonStatus {
  std::vector<Condition> conditions;
  int64_t observed_generation = 0;

  void fields(Fields& field) {
    field("conditions", conditions).keyed_by("type").doc("What the controller last found.");
    field("observedGeneration", observed_generation)
        .doc("The generation of the spec that this status describes.");
  }
};

KindPtr info_of(const Kind& kind, bool declares_status) {
  const std::string singular = absl::AsciiStrToLower(kind.name);
  return std::make_shared<const resource::KindInfo>(resource::KindInfo{
      .type = {kind.group, kind.version, kind.plural.empty() ? singular + "s" : kind.plural},
      .kind = kind.name,
      .singular = singular,
      .short_names = kind.short_names,
      .categories = kind.categories,
      .namespaced = kind.namespaced,
      .has_status = declares_status || !kind.foreign,
      .has_scale = kind.scale.has_value()});
}

// A status says what was seen, so the server must not fill any of it in.
void drop_defaults(Json& schema) {
  schema.erase("default");
  if (schema.contains("properties")) {
    for (Json& property : schema["properties"]) drop_defaults(property);
  }
  for (const char* inner : {"items", "additionalProperties"}) {
    if (schema.contains(inner)) drop_defaults(schema[inner]);
  }
}

Json object_schema(const Kind& kind, const Fields& spec, const Fields& status) {
  Json root = spec.schema();
  if (!kind.flat) {
    const bool is_needed = root.contains("required");
    if (!is_needed) root["default"] = Json::object();
    root = {{"type", "object"}, {"properties", {{"spec", root}}}};
    if (is_needed) root["required"] = Json::array({"spec"});
  }
  Json& status_schema = root["properties"]["status"] = status.schema();
  status_schema["properties"].update(fields_of<CommonStatus>().schema()["properties"]);
  drop_defaults(status_schema);
  if (!kind.doc.empty()) root["description"] = kind.doc;
  return root;
}

Json served_version(const Kind& kind, Json schema) {
  Json version{{"name", kind.version},
               {"served", true},
               {"storage", true},
               {"schema", {{"openAPIV3Schema", std::move(schema)}}},
               {"subresources", {{"status", Json::object()}}}};
  if (kind.scale) {
    version["subresources"]["scale"] = {{"specReplicasPath", kind.scale->spec_replicas},
                                        {"statusReplicasPath", kind.scale->status_replicas}};
  }
  for (const Column& column : kind.columns) {
    version["additionalPrinterColumns"].push_back({{"name", column.name},
                                                   {"jsonPath", column.json_path},
                                                   {"type", column.type},
                                                   {"priority", column.wide ? 1 : 0}});
  }
  for (const std::string& path : kind.selectable_fields) {
    version["selectableFields"].push_back({{"jsonPath", path}});
  }
  return version;
}

Result<> decode_part(const Object& object, const Json& part, const Fields& fields, void* value) {
  if (part.is_null()) return {};
  return decode_with(fields, part, value).map_error([&](Error error) {
    error.message = fmt::format("cannot read {}: {}", object.title(), error.message);
    return error;
  });
}

}  // namespace

bool ResourceBase::is(std::string_view condition_type) const {
  const Condition* found = find_condition(conditions, condition_type);
  return found != nullptr && found->status == Condition::Status::yes &&
         found->observed_generation == metadata.generation;
}

Shape::Shape(Kind kind, const Fields& spec, const Fields& status)
    : kind_(std::move(kind)),
      info_(info_of(kind_, &status != &fields_of<Nothing>())),
      spec_(spec),
      status_(status) {}

Json Shape::definition() const {
  Json names{{"kind", kind_.name}, {"plural", type().plural}, {"singular", info_->singular}};
  if (!kind_.short_names.empty()) names["shortNames"] = kind_.short_names;
  if (!kind_.categories.empty()) names["categories"] = kind_.categories;
  return {
      {"apiVersion", "apiextensions.k8s.io/v1"},
      {"kind", "CustomResourceDefinition"},
      {"metadata", {{"name", type().qualified_name()}}},
      {"spec",
       {{"group", kind_.group},
        {"scope", kind_.namespaced ? "Namespaced" : "Cluster"},
        {"names", std::move(names)},
        {"versions", Json::array({served_version(kind_, object_schema(kind_, spec_, status_))})}}}};
}

Object Shape::encode(const ResourceBase& base, const void* spec, const void* status) const {
  Object object{info_, base.metadata, {}};
  (kind_.flat ? object.content : object.content["spec"]) = spec_.encode(spec);
  Json state = status_.encode(status);
  state.update(encode_fields(CommonStatus{base.conditions, base.observed_generation}));
  if (!state.empty()) object.content["status"] = std::move(state);
  return object;
}

Result<> Shape::decode(const Object& object, ResourceBase& base, void* spec, void* status) const {
  base.metadata = object.metadata;
  const Json& wanted = kind_.flat ? object.content : resource::member(object.content, "spec");
  KEELSON_TRY(decode_part(object, wanted, spec_, spec));
  if (!info_->has_status) return {};

  const Json& state = resource::member(object.content, "status");
  CommonStatus common;
  KEELSON_TRY(decode_part(object, state, fields_of<CommonStatus>(), &common));
  base.conditions = std::move(common.conditions);
  base.observed_generation = common.observed_generation;
  return decode_part(object, state, status_, status);
}

}  // namespace keelson::controllers
