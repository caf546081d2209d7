// api/resource/codec.h: objects as bytes. The stored form is JSON in a fixed order:
//
//   {"apiVersion":"G/V","kind":"K","metadata":{"schema":"HASH","labels":{...},...},...}
//
// Serving it puts `resourceVersion` in the place of `schema`, and copies the rest. HASH names the
// schema that pruned and defaulted the object, so only one stored under another schema is parsed.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "api/resource/kind.h"
#include "api/schema/node.h"

namespace keelson::resource {

[[nodiscard]] std::string stored_head(std::string_view api_version, std::string_view kind,
                                      const Json& open_api);
[[nodiscard]] std::string served_head(std::string_view api_version, std::string_view kind);

using schema::to_text;

// Takes a valid object of this version with no resourceVersion, and leaves it as it was.
[[nodiscard]] std::string encode_stored(const Kind& kind, Json& object);

[[nodiscard]] bool is_stored_under_present_schema(const Kind& kind, std::string_view stored);
[[nodiscard]] bool is_in_storage_version(const Kind& kind, std::string_view stored);

// The object in this version, with today's defaults. A zero `revision` leaves out resourceVersion.
[[nodiscard]] Reply<Json> decode_stored(const Kind& kind, std::string_view stored,
                                        Revision revision);
// Appends the same as JSON text.
[[nodiscard]] Reply<> append_served(const Kind& kind, std::string_view stored, Revision revision,
                                    std::string& out);

// Appends the object's metadata alone, without parsing it.
void append_metadata(std::string_view stored, Revision revision, bool with_managed_fields,
                     std::string& out);

void set_resource_version(Json& object, Revision revision);

// The labels of a stored object, found without parsing, and one label among those.
[[nodiscard]] std::string_view stored_labels(std::string_view stored);
[[nodiscard]] std::optional<std::string_view> find_label(std::string_view labels,
                                                         std::string_view key);

}  // namespace keelson::resource
