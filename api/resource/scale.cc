#include "api/resource/scale.h"

#include <absl/strings/str_join.h>

namespace keelson::resource {
namespace {

bool fits_32_bits(const Json& value) {
  return value.is_number_integer() && value >= INT32_MIN && value <= INT32_MAX;
}

}  // namespace

Json scale_of(const Kind& kind, const Json& object) {
  Json scale = {{"apiVersion", "autoscaling/v1"}, {"kind", "Scale"}, {"spec", Json::object()}};
  for (const char* field : {"name", "namespace", "uid", "resourceVersion", "creationTimestamp"}) {
    const Json& value = member(object, "metadata", field);
    if (!value.is_null()) scale["metadata"][field] = value;
  }
  const Json& wanted = member_at(object, kind.scale->spec_replicas);
  if (wanted.is_number_integer() && wanted != 0) scale["spec"]["replicas"] = wanted;
  const Json& present = member_at(object, kind.scale->status_replicas);
  scale["status"]["replicas"] = present.is_number_integer() ? present : Json(0);
  const Json& selector = member_at(object, kind.scale->selector);
  if (!text_of(selector).empty()) scale["status"]["selector"] = selector;
  return scale;
}

Reply<> set_scale(const Kind& kind, const Json& scale, Json& object) {
  const Json& sent_kind = member(scale, "kind");
  if (!scale.is_object() || (!sent_kind.is_null() && sent_kind != "Scale")) {
    return refuse(Reason::bad_request, "the scale subresource takes a Scale of autoscaling/v1");
  }
  const Json& replicas = member(scale, "spec", "replicas");
  if (!replicas.is_null() && !fits_32_bits(replicas)) {
    return refuse(Reason::bad_request, "spec.replicas of a Scale must be an integer of 32 bits");
  }
  Json* target = &object;
  for (const std::string& name : kind.scale->spec_replicas) {
    if (!target->is_object()) *target = Json::object();
    target = &(*target)[name];
  }
  *target = replicas.is_null() ? Json(0) : replicas;
  for (const char* field : {"name", "namespace", "uid", "resourceVersion"}) {
    const Json& value = member(scale, "metadata", field);
    if (!value.is_null()) object["metadata"][field] = value;
  }
  return {};
}

std::vector<Cause> validate_replicas(const Kind& kind, const Json& object) {
  std::vector<Cause> causes;
  for (const auto* path : {&kind.scale->spec_replicas, &kind.scale->status_replicas}) {
    const Json& value = member_at(object, *path);
    if (value.is_null() || (fits_32_bits(value) && value >= 0)) continue;
    causes.push_back(schema::invalid("." + absl::StrJoin(*path, "."), value,
                                     value.is_number_integer() && value > 0
                                         ? "should be less than or equal to 2147483647"
                                         : "should be a non-negative integer"));
  }
  return causes;
}

}  // namespace keelson::resource
