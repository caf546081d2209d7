// api/resource/change.h: the result of one write, as bytes for servers or as JSON for clients.
#pragma once

#include <string>
#include <vector>

#include "api/resource/kind.h"
#include "api/resource/write.h"

namespace keelson::resource {

// What the caller of a commit will read. For `text`, each parsed object is freed by the thread that
// built it, and not by the one that all commits wait for.
enum class Wanted { text, json };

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
