// api/resource/decide.h: what one write does to one object. Pure: no store, clock or randomness.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "api/resource/kind.h"
#include "api/resource/write.h"

namespace keelson::resource {

inline constexpr std::size_t max_nesting = 256;

struct Situation {
  const Kind& kind;
  const Ref& ref;       // with the name that was generated, if one was
  const Json* current;  // null if there is no such object; it has no resourceVersion
  Revision version;     // what preconditions are held against
  std::string_view now;
  std::string_view new_uid;
};

struct Decision {
  Effect effect = Effect::unchanged;
  Json object = {};  // in the kind's version, with no resourceVersion
  std::vector<std::string> warnings = {};
};

// `write.manager` must be set, and the kind must have the write's subresource. The object must
// exist, unless the write is one that creates it.
[[nodiscard]] Reply<Decision> decide(const Write& write, const Situation& at);

// The parts of decide() that are about deletion.
[[nodiscard]] Reply<Decision> decide_removal(const Write& write, const Situation& at);
[[nodiscard]] bool is_finalized(const Kind& kind, const Json& object);

// Refuses a body that nests too deeply or holds a number that JSON cannot. Makes 3.0 into 3, which
// Go's clients could not read as an integer.
[[nodiscard]] Reply<> normalise_body(Json& body);

}  // namespace keelson::resource
