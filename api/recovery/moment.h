// api/recovery/moment.h: reads a revision or a time as a person types it.
#pragma once
#include "store/backup/image.h"

namespace keelson::recovery {

// A revision; an RFC 3339 time; a local date and time; or how long before `now`, as in "10m ago".
[[nodiscard]] Result<Moment> parse_moment(std::string text, Time now = system_clock()->now());

}  // namespace keelson::recovery
