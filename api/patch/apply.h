// api/patch/apply.h: server-side apply, and the `metadata.managedFields` that every write keeps.
#pragma once

#include <string_view>

#include "api/patch/patch.h"

namespace keelson::patch {

// The part of an object that a write can change, and so can own.
enum class Reach { everything, all_but_status, only_status };

struct Writer {
  std::string_view manager;
  std::string_view api_version;  // of the request: "example.com/v1"
  std::string_view subresource;  // "", "status" or "scale"
  std::string_view time;         // now, as RFC 3339 in seconds
  Reach reach = Reach::everything;
};

// Sets the managedFields of `next`, the pruned and defaulted outcome of a create, an update or a
// patch other than apply. For a create, `old` is null, or the kind's blank object (no uid), whose
// fields nobody comes to own. managedFields that the client sent in `next` are honoured: `[{}]`
// clears them, and absent, empty or unreadable ones mean those of `old`.
void record_update(const schema::Schema& schema, const Json* old, Json& next, const Writer& writer);

// Merges `config` into `live` (null if there is no such object), removes what the manager no longer
// applies, and returns the new object with its managedFields. It still needs pruning, defaults and
// validation, and no record_update(). Undeclared or mistyped fields are refused.
[[nodiscard]] Patched<Json> apply(const schema::Schema& schema, const Json* live, Json config,
                                  const Writer& writer, bool force);

// Whether two objects are equal apart from the times in managedFields: a write to skip.
[[nodiscard]] bool same_but_for_times(const Json& old, const Json& next);

}  // namespace keelson::patch
