#include "api/resource/render.h"

#include "api/resource/codec.h"

namespace keelson::resource {
namespace {

constexpr std::string_view meta_api_version = "meta.k8s.io/v1";

bool is_row(Shape shape) { return shape >= Shape::row_with_metadata; }

void append_partial_object(std::string_view stored, Revision revision, bool with_managed_fields,
                           std::string& out) {
  out += R"({"apiVersion":"meta.k8s.io/v1","kind":"PartialObjectMetadata","metadata":)";
  append_metadata(stored, revision, with_managed_fields, out);
  out += '}';
}

Json column_definitions(const Kind& kind) {
  Json definitions = Json::array();
  for (const Column& column : kind.columns) {
    definitions.push_back({{"name", column.name},
                           {"type", column.type},
                           {"format", column.format},
                           {"description", column.description},
                           {"priority", column.priority}});
  }
  return definitions;
}

}  // namespace

Reply<> Renderer::single(std::string_view stored, Revision revision, std::string& out) const {
  if (!is_row(shape)) return item(stored, revision, out);
  list_start(out);
  KEELSON_TRY(item(stored, revision, out));
  list_end({revision}, out);
  return {};
}

void Renderer::bookmark(Revision revision, bool ends_initial_events, std::string& out) const {
  Json object = {{"apiVersion", kind.api_version}, {"kind", kind.info.kind}};
  object["metadata"]["resourceVersion"] = std::to_string(revision.value);
  if (ends_initial_events) object["metadata"]["annotations"]["k8s.io/initial-events-end"] = "true";
  if (shape != Shape::object) {
    object.update({{"apiVersion", meta_api_version}, {"kind", "PartialObjectMetadata"}});
  }
  if (is_row(shape)) {
    list_start(out);
    // A table's own metadata has no annotations, so the marker travels in a row.
    if (ends_initial_events) out += to_text({{"cells", Json::array()}, {"object", object}});
    list_end({revision}, out);
  } else {
    out += to_text(object);
  }
}

void Renderer::list_start(std::string& out) const {
  if (is_row(shape)) {
    out += fmt::format(R"({{"apiVersion":"{}","kind":"Table","columnDefinitions":{},"rows":[)",
                       meta_api_version, to_text(column_definitions(kind)));
    return;
  }
  const bool whole = shape == Shape::object;
  out += fmt::format(R"({{"apiVersion":"{}","kind":"{}","items":[)",
                     whole ? kind.api_version : meta_api_version,
                     whole ? kind.list_kind : "PartialObjectMetadataList");
}

Reply<> Renderer::item(std::string_view stored, Revision revision, std::string& out) const {
  if (shape == Shape::object) return append_served(kind, stored, revision, out);
  if (!is_row(shape)) {
    append_partial_object(stored, revision, shape == Shape::metadata, out);
    return {};
  }
  KEELSON_LET(object, decode_stored(kind, stored, revision));
  Json cells = Json::array();
  for (const Column& column : kind.columns) cells.push_back(column.cell(object, now));
  out.append(R"({"cells":)").append(to_text(cells));
  if (shape != Shape::bare_row) out += R"(,"object":)";
  if (shape == Shape::row_with_metadata) append_partial_object(stored, revision, true, out);
  if (shape == Shape::row_with_object) KEELSON_TRY(append_served(kind, stored, revision, out));
  out += '}';
  return {};
}

void Renderer::list_end(const ListMeta& meta, std::string& out) {
  Json metadata = {{"resourceVersion", std::to_string(meta.version.value)}};
  if (!meta.continue_token.empty()) metadata["continue"] = meta.continue_token;
  if (meta.remaining) metadata["remainingItemCount"] = *meta.remaining;
  out.append(R"(],"metadata":)").append(to_text(metadata)).push_back('}');
}

}  // namespace keelson::resource
