// tools/client/difference.h: the three-way difference of one object, as a pure function.
#pragma once

#include <string>
#include <vector>

#include "tools/client/session.h"

namespace keelson::cli {

// Null is absent. Each value of a Secret is the text "(hidden)".
struct FieldChange {
  std::string path;  // "spec.ports[http].port"
  Json applied;      // What the last apply set. Null too if the record did not keep it.
  Json live;
  Json wanted;
  bool drift = false;   // Someone else has set or removed it since the last apply.
  std::string by = {};  // That field manager, if it is known.
  bool kept = false;    // Someone else added it, the files do not name it, and an apply leaves it.
};

// `config` is what the files say, `live` the stored object (or null) with its record of the last
// apply, and `wanted` what applying `config` would store.
[[nodiscard]] std::vector<FieldChange> three_way(const Named& object, const Json& config,
                                                 const Json& live, const Json& wanted);

}  // namespace keelson::cli
