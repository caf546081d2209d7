// Kubernetes' protobuf bodies. The messages are few and become JSON at once, so a table of field
// numbers stands in for generated code.
#include <absl/strings/escaping.h>
#include <absl/time/time.h>

#include <algorithm>
#include <array>
#include <protozero/pbf_reader.hpp>
#include <span>

#include "api/resource/decide.h"
#include "api/rest/body.h"

namespace keelson::rest {
namespace proto {
namespace {

using resource::Json;

enum class Form {
  text,
  bytes,
  integer,
  boolean,
  time,
  micro_time,
  message,
  json,  // a message whose first field holds JSON text
  text_map,
  bytes_map,
};

struct Field;
struct Message {
  const Field* fields = nullptr;
  std::size_t count = 0;

  constexpr Message() = default;
  template <std::size_t size>
  constexpr Message(const std::array<Field, size>& all) : fields(all.data()), count(size) {}
};

struct Field {
  protozero::pbf_tag_type number;
  const char* name;
  Form form = Form::text;
  Message message = {};
  bool repeated = false;
};

constexpr bool many = true;

constexpr auto timestamp =
    std::to_array<Field>({{1, "seconds", Form::integer}, {2, "nanos", Form::integer}});
constexpr auto text_entry = std::to_array<Field>({{1, "key"}, {2, "value"}});
constexpr auto bytes_entry = std::to_array<Field>({{1, "key"}, {2, "value", Form::bytes}});
constexpr auto type_meta = std::to_array<Field>({{1, "apiVersion"}, {2, "kind"}});
constexpr auto envelope =
    std::to_array<Field>({{1, "type", Form::message, type_meta}, {2, "object"}});

constexpr auto owner_reference = std::to_array<Field>({{1, "kind"},
                                                       {3, "name"},
                                                       {4, "uid"},
                                                       {5, "apiVersion"},
                                                       {6, "controller", Form::boolean},
                                                       {7, "blockOwnerDeletion", Form::boolean}});
constexpr auto managed_fields = std::to_array<Field>({{1, "manager"},
                                                      {2, "operation"},
                                                      {3, "apiVersion"},
                                                      {4, "time", Form::time},
                                                      {6, "fieldsType"},
                                                      {7, "fieldsV1", Form::json},
                                                      {8, "subresource"}});
constexpr auto object_meta =
    std::to_array<Field>({{1, "name"},
                          {2, "generateName"},
                          {3, "namespace"},
                          {5, "uid"},
                          {6, "resourceVersion"},
                          {9, "deletionTimestamp", Form::time},
                          {10, "deletionGracePeriodSeconds", Form::integer},
                          {11, "labels", Form::text_map},
                          {12, "annotations", Form::text_map},
                          {13, "ownerReferences", Form::message, owner_reference, many},
                          {14, "finalizers", Form::text, {}, many},
                          {17, "managedFields", Form::message, managed_fields, many}});
constexpr Field metadata{1, "metadata", Form::message, object_meta};

constexpr auto condition = std::to_array<Field>({{1, "type"},
                                                 {2, "status"},
                                                 {4, "lastTransitionTime", Form::time},
                                                 {5, "reason"},
                                                 {6, "message"}});
constexpr auto namespace_spec = std::to_array<Field>({{1, "finalizers", Form::text, {}, many}});
constexpr auto namespace_status =
    std::to_array<Field>({{1, "phase"}, {2, "conditions", Form::message, condition, many}});
constexpr auto namespace_object =
    std::to_array<Field>({metadata,
                          {2, "spec", Form::message, namespace_spec},
                          {3, "status", Form::message, namespace_status}});

constexpr auto config_map = std::to_array<Field>({metadata,
                                                  {2, "data", Form::text_map},
                                                  {3, "binaryData", Form::bytes_map},
                                                  {4, "immutable", Form::boolean}});
constexpr auto secret = std::to_array<Field>({metadata,
                                              {2, "data", Form::bytes_map},
                                              {3, "type"},
                                              {4, "stringData", Form::text_map},
                                              {5, "immutable", Form::boolean}});

constexpr auto reference = std::to_array<Field>({{1, "kind"},
                                                 {2, "namespace"},
                                                 {3, "name"},
                                                 {4, "uid"},
                                                 {5, "apiVersion"},
                                                 {6, "resourceVersion"},
                                                 {7, "fieldPath"}});
constexpr auto event_source = std::to_array<Field>({{1, "component"}, {2, "host"}});
constexpr auto event_series =
    std::to_array<Field>({{1, "count", Form::integer}, {2, "lastObservedTime", Form::micro_time}});
constexpr auto event = std::to_array<Field>({metadata,
                                             {2, "involvedObject", Form::message, reference},
                                             {3, "reason"},
                                             {4, "message"},
                                             {5, "source", Form::message, event_source},
                                             {6, "firstTimestamp", Form::time},
                                             {7, "lastTimestamp", Form::time},
                                             {8, "count", Form::integer},
                                             {9, "type"},
                                             {10, "eventTime", Form::micro_time},
                                             {11, "series", Form::message, event_series},
                                             {12, "action"},
                                             {13, "related", Form::message, reference},
                                             {14, "reportingComponent"},
                                             {15, "reportingInstance"}});

constexpr auto lease_spec = std::to_array<Field>({{1, "holderIdentity"},
                                                  {2, "leaseDurationSeconds", Form::integer},
                                                  {3, "acquireTime", Form::micro_time},
                                                  {4, "renewTime", Form::micro_time},
                                                  {5, "leaseTransitions", Form::integer},
                                                  {6, "strategy"},
                                                  {7, "preferredHolder"}});
constexpr auto lease = std::to_array<Field>({metadata, {2, "spec", Form::message, lease_spec}});

constexpr auto preconditions = std::to_array<Field>({{1, "uid"}, {2, "resourceVersion"}});
constexpr auto delete_options =
    std::to_array<Field>({{2, "preconditions", Form::message, preconditions},
                          {3, "orphanDependents", Form::boolean},
                          {4, "propagationPolicy"},
                          {5, "dryRun", Form::text, {}, many}});

constexpr auto resource_attributes = std::to_array<Field>({{1, "namespace"},
                                                           {2, "verb"},
                                                           {3, "group"},
                                                           {4, "version"},
                                                           {5, "resource"},
                                                           {6, "subresource"},
                                                           {7, "name"}});
constexpr auto path_attributes = std::to_array<Field>({{1, "path"}, {2, "verb"}});
constexpr auto access_spec =
    std::to_array<Field>({{1, "resourceAttributes", Form::message, resource_attributes},
                          {2, "nonResourceAttributes", Form::message, path_attributes}});
constexpr auto access_review = std::to_array<Field>({{2, "spec", Form::message, access_spec}});
constexpr auto rules_spec = std::to_array<Field>({{1, "namespace"}});
constexpr auto rules_review = std::to_array<Field>({{2, "spec", Form::message, rules_spec}});

constexpr auto kinds = std::to_array<std::pair<std::string_view, Message>>({
    {"Namespace", namespace_object},
    {"ConfigMap", config_map},
    {"Secret", secret},
    {"Event", event},
    {"Lease", lease},
    {"DeleteOptions", delete_options},
    {"SelfSubjectAccessReview", access_review},
    {"SelfSubjectRulesReview", rules_review},
    {"SelfSubjectReview", {}},
});

tl::unexpected<resource::Status> malformed() {
  return resource::refuse(resource::Reason::bad_request, "the body is not valid protobuf");
}

resource::Reply<Json> decode(Message message, std::string_view bytes);

resource::Reply<Json> decode_time(std::string_view bytes, const char* format) {
  if (bytes.empty()) return Json();
  KEELSON_LET(parts, decode(timestamp, bytes));
  const absl::Time time = absl::FromUnixSeconds(parts.value("seconds", std::int64_t{0})) +
                          absl::Nanoseconds(parts.value("nanos", std::int64_t{0}));
  return Json(absl::FormatTime(format, time, absl::UTCTimeZone()));
}

// Null for what Go writes in place of an unset field.
resource::Reply<Json> decode_value(const Field& field, protozero::pbf_reader& reader) {
  using protozero::pbf_wire_type;
  const bool is_number = field.form == Form::integer || field.form == Form::boolean;
  if (reader.wire_type() != (is_number ? pbf_wire_type::varint : pbf_wire_type::length_delimited)) {
    return malformed();
  }
  const std::string bytes = is_number ? "" : reader.get_string();
  switch (field.form) {
    case Form::text:
      return bytes.empty() && !field.repeated ? Json() : Json(bytes);
    case Form::bytes:
      return Json(absl::Base64Escape(bytes));
    case Form::integer:
      return Json(reader.get_int64());
    case Form::boolean:
      return Json(reader.get_uint64() != 0);
    case Form::time:
      return decode_time(bytes, "%Y-%m-%dT%H:%M:%SZ");
    case Form::micro_time:
      return decode_time(bytes, "%Y-%m-%dT%H:%M:%E6SZ");
    case Form::message:
      return decode(field.message, bytes);
    case Form::text_map:
      return decode(text_entry, bytes);
    case Form::bytes_map:
      return decode(bytes_entry, bytes);
    case Form::json: {
      KEELSON_LET(holder, decode(text_entry, bytes));
      KEELSON_LET(body, parse_json(holder.value("key", "{}"), resource::max_nesting));
      return {tl::in_place, std::move(body.value)};
    }
  }
  return malformed();
}

resource::Reply<Json> decode(Message message, std::string_view bytes) try {
  protozero::pbf_reader reader(bytes.data(), bytes.size());
  const std::span fields(message.fields, message.count);
  Json object = Json::object();
  while (reader.next()) {
    const auto field = std::ranges::find(fields, reader.tag(), &Field::number);
    if (field == fields.end()) {
      reader.skip();
      continue;
    }
    KEELSON_LET(value, decode_value(*field, reader));
    if (field->form == Form::text_map || field->form == Form::bytes_map) {
      object[field->name][value.value("key", "")] = value.value("value", "");
    } else if (field->repeated) {
      object[field->name].push_back(std::move(value));
    } else if (!value.is_null()) {
      object[field->name] = std::move(value);
    }
  }
  return {tl::in_place, std::move(object)};
} catch (const protozero::exception&) {
  return malformed();
}

}  // namespace
}  // namespace proto

resource::Reply<resource::Json> decode_protobuf(std::string_view bytes) {
  constexpr std::string_view magic("k8s\0", 4);
  if (!bytes.starts_with(magic)) return proto::malformed();
  KEELSON_LET(wrapper, proto::decode(proto::envelope, bytes.substr(magic.size())));
  const resource::Json& type = resource::member(wrapper, "type");
  const std::string_view kind = resource::text_of(resource::member(type, "kind"));
  for (const auto& [name, message] : proto::kinds) {
    if (name != kind) continue;
    KEELSON_LET(object,
                proto::decode(message, resource::text_of(resource::member(wrapper, "object"))));
    object.update(type);
    return {tl::in_place, std::move(object)};
  }
  return resource::refuse(
      resource::Reason::unsupported_media_type,
      fmt::format(R"(the kind "{}" cannot be sent as protobuf: use JSON)", kind));
}

}  // namespace keelson::rest
