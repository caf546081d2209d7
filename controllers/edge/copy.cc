#include "controllers/edge/copy.h"

#include <algorithm>

#include "api/resource/codec.h"

namespace keelson::edge {
namespace {

using resource::member;

// Lays the hub's labels or annotations over the site's, and returns the hub's keys.
std::vector<std::string> overlay_keys(Json& metadata, const char* name, const Json& from_hub,
                                      const std::vector<std::string>& earlier) {
  Json& values = metadata[name];
  if (values.is_null()) values = Json::object();
  for (const std::string& key : earlier) values.erase(key);
  std::vector<std::string> keys;
  for (const auto& entry : member(from_hub, "metadata", name).items()) {
    values[entry.key()] = entry.value();
    keys.push_back(entry.key());
  }
  if (values.empty()) metadata.erase(name);
  return keys;
}

// The site's scheduler and sets fill these in, and a Volume can never lose its node.
void keep_volume_binding(const Json& live, Json& copy) {
  for (const char* name : {"node", "request"}) {
    const Json& chosen = member(live, "spec", name);
    if (!chosen.is_null() && member(copy, "spec", name).is_null()) copy["spec"][name] = chosen;
  }
}

bool says_ready(const Json& object) {
  const Json& generation = member(object, "metadata", "generation");
  const auto is_current = [&](const Json& part) {
    const Json& observed = member(part, "observedGeneration");
    return observed.is_null() || observed == generation;
  };
  const Json& status = member(object, "status");
  return is_current(status) &&
         std::ranges::any_of(member(status, "conditions"), [&](const Json& condition) {
           return member(condition, "type") == "Ready" && member(condition, "status") == "True" &&
                  is_current(condition);
         });
}

}  // namespace

void Mark::fields(controllers::Fields& field) {
  field("key", key);
  field("hub", hub);
  field("uid", uid);
  field("labels", labels);
  field("annotations", annotations);
}

std::optional<Mark> Mark::on(const Json& object, const std::string& key) {
  const std::string_view text =
      resource::text_of(member(object, "metadata", "annotations", placement::delivered_annotation));
  if (text.empty()) return std::nullopt;
  auto mark = controllers::decode_fields<Mark>(Json::parse(text, nullptr, false));
  if (!mark || mark->key != key) return std::nullopt;
  return std::move(*mark);
}

Json wanted_copy(const std::string& key, const std::string& hub,
                 const placement::Envelope& envelope, const Json& live) {
  Json copy = envelope.object;
  if (live.contains("status")) copy["status"] = live["status"];
  if (!live.is_null()) copy["metadata"] = member(live, "metadata");
  if (key.starts_with("volumes.keelson.dev/")) keep_volume_binding(live, copy);
  Json& metadata = copy["metadata"];
  const Mark earlier = Mark::on(live, key).value_or(Mark());
  const Mark mark{key, hub, envelope.uid,
                  overlay_keys(metadata, "labels", envelope.object, earlier.labels),
                  overlay_keys(metadata, "annotations", envelope.object, earlier.annotations)};
  metadata["annotations"][placement::delivered_annotation] =
      resource::to_text(controllers::encode_fields(mark));
  return copy;
}

placement::Report applied_report(const resource::KindInfo& kind, const Json& live) {
  placement::Report report{.state = placement::State::applied, .ready = true};
  if (kind.type == resource::types::namespaces() || kind.type == resource::types::definitions()) {
    return report;
  }
  const Json& status = member(live, "status");
  if (kind.has_status || !status.is_null()) report.ready = says_ready(live);
  if (status.is_object()) report.status = resource::to_text(status);
  if (report.status.size() > placement::max_status_bytes) {
    report.status = {};
    report.message = "its status is too large to report";
  }
  return report;
}

}  // namespace keelson::edge
