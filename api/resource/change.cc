#include "api/resource/change.h"

#include "api/resource/codec.h"
#include "api/resource/scale.h"

namespace keelson::resource {

Reply<Written> Change::to_written() && {
  if (parsed.is_null()) {
    KEELSON_LET(object, decode_stored(*kind, stored, revision));
    parsed = std::move(object);
  }
  set_resource_version(parsed, revision);
  return Written{effect, part == Subresource::scale ? scale_of(*kind, parsed) : std::move(parsed),
                 revision, std::move(warnings)};
}

Reply<std::vector<Written>> to_written(Reply<std::vector<Change>> changes) {
  KEELSON_TRY(changes);
  std::vector<Written> results;
  results.reserve(changes->size());
  for (Change& change : *changes) {
    KEELSON_LET(written, std::move(change).to_written());
    results.push_back(std::move(written));
  }
  return results;
}

}  // namespace keelson::resource
