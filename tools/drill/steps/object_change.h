// tools/drill/steps/object_change.h: a patch or a deletion of one object, as a drill writes it.
#pragma once
#include "tools/client/session.h"
#include "tools/drill/engine/arguments.h"

namespace keelson::drill {

// The object is "KIND/NAME", in the member `member`. The result is plain JSON, so that a helper
// process can be given it.
[[nodiscard]] Json read_patch(Arguments& arguments, std::string_view member);
[[nodiscard]] Json read_deletion(Arguments& arguments, std::string_view member);

[[nodiscard]] Result<> make_change(const cli::Session& session, const Json& change);

}  // namespace keelson::drill
