// api/recovery/moment.h: reads a revision or a time as a person types it.
#pragma once
#include "store/backup/image.h"

namespace keelson::recovery {

// A revision; an RFC 3339 time; a local date and time; or how long before `now`, as in "10m ago".
[[nodiscard]] Result<Moment> parse_moment(std::string text, Time now = system_clock()->now());
// The same for a point to go back to. Refuses a time in the future, which would mean "now".
[[nodiscard]] Result<Moment> parse_past_moment(const std::string& text,
                                               Time now = system_clock()->now());

}  // namespace keelson::recovery
