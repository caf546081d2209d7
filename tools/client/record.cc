#include "tools/client/record.h"

#include <utility>

namespace keelson::cli {
namespace {

constexpr std::size_t max_recorded_text_bytes = 1024;
constexpr std::size_t max_record_bytes = std::size_t{32} << 10;
constexpr const char* elided_key = "$elided";

Json elided() { return {{elided_key, true}}; }

void elide_long_texts(Json& value) {
  if (resource::text_of(value).size() > max_recorded_text_bytes) {
    value = elided();
  } else if (value.is_structured()) {
    for (Json& part : value) elide_long_texts(part);
  }
}

// Keeps `depth` levels of names, and no values.
void elide_below(Json& value, int depth) {
  if (depth == 0 || !value.is_object()) {
    value = elided();
    return;
  }
  for (Json& part : value) elide_below(part, depth - 1);
}

void elide_secret_values(Json& secret) {
  // The server moves stringData into data.
  if (const Json texts = resource::member(secret, "stringData"); texts.is_object()) {
    if (!secret["data"].is_object()) secret["data"] = Json::object();
    secret["data"].update(texts);
  }
  secret.erase("stringData");
  for (const auto& field : secret.items()) {
    if (field.key() != "metadata" && field.key() != "type") elide_below(field.value(), 1);
  }
  // kubectl keeps a copy of the whole Secret in an annotation.
  if (resource::member(secret, "metadata").contains("annotations")) {
    elide_below(secret["metadata"]["annotations"], 1);
  }
}

std::string as_text(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace

void attach_record(const Named& object, Record record, Json& config) {
  Json& kept = record.config;
  if (object.kind.type == resource::types::secrets()) elide_secret_values(kept);
  elide_long_texts(kept);
  for (int depth = 3; depth >= 0 && as_text(kept).size() > max_record_bytes; --depth) {
    elide_below(kept, depth);
  }
  Json stored = {{"object", object.identity()}, {"config", std::move(kept)}};
  if (!record.file.empty()) stored["file"] = record.file;
  if (!record.set.empty()) stored["set"] = record.set;
  if (!record.implied_ns.empty()) stored["impliedNamespace"] = record.implied_ns;

  // Annotations of any other type are the server's to refuse.
  Json& annotations = config["metadata"]["annotations"];
  if (annotations.is_null() || annotations.is_object())
    annotations[record_annotation] = as_text(stored);
}

std::optional<Record> read_record(const Named& object, const Json& live) {
  using resource::member;
  using resource::text_of;
  const Json stored =
      Json::parse(text_of(member(live, "metadata", "annotations", record_annotation)), nullptr,
                  /*allow_exceptions=*/false);
  if (text_of(member(stored, "object")) != object.identity()) return std::nullopt;
  return Record{.file = std::string(text_of(member(stored, "file"))),
                .set = std::string(text_of(member(stored, "set"))),
                .implied_ns = std::string(text_of(member(stored, "impliedNamespace"))),
                .config = member(stored, "config")};
}

bool is_elided(const Json& value) { return value.contains(elided_key); }

Json declared_part(const Named& object, Json whole) {
  if (!whole.is_object()) return whole;
  whole.erase("apiVersion");
  whole.erase("kind");
  if (object.kind.has_status) whole.erase("status");
  Json& metadata = whole["metadata"];
  for (const char* name :
       {"name", "namespace", "uid", "resourceVersion", "generation", "managedFields",
        "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"}) {
    metadata.erase(name);
  }
  if (resource::member(metadata, "annotations").is_object()) {
    metadata["annotations"].erase(record_annotation);
    if (metadata["annotations"].empty()) metadata.erase("annotations");
  }
  if (metadata.empty()) whole.erase("metadata");
  return whole;
}

}  // namespace keelson::cli
