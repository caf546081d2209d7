// tools/drill/check/stretch.h (internal): what a store may hold after it has gone back.
#pragma once
#include "tools/drill/check/findings.h"
#include "tools/drill/check/model.h"

namespace keelson::drill {

// The states that a backup may have caught: `base`, and that after each of `writes`.
struct Stretch {
  KeyState base;
  std::vector<LoadWrite> writes;  // By revision, and then those whose outcome is unknown.
  Revision keeps;                 // No write up to this revision may be missing.
};

// Empty if `found` is one of the stretch's states. Revisions of last change are not compared, since
// a restore renews them; a rewind also renews versions, so for that give `values_only`.
[[nodiscard]] std::optional<Violation> judge_return(const Stretch& stretch, const KeyState& found,
                                                    bool values_only);

}  // namespace keelson::drill
