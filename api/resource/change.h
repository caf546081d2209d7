// api/resource/change.h: the result of one write, as bytes for servers or as JSON for clients.
#pragma once

#include <string>
#include <vector>

#include "api/resource/kind.h"
#include "api/resource/write.h"

namespace keelson::resource {

struct Change {
  KindPtr kind;
  Subresource part = Subresource::none;
  Effect effect = Effect::unchanged;
  std::string stored = {};
  Json parsed = {};        // the same object, if it is at hand; else null
  Revision revision = {};  // zero for an object that a dry run creates
  std::vector<std::string> warnings = {};

  [[nodiscard]] Reply<Written> to_written() &&;
};

[[nodiscard]] Reply<std::vector<Written>> to_written(Reply<std::vector<Change>> changes);

}  // namespace keelson::resource
