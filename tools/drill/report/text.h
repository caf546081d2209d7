// tools/drill/report/text.h: how the reports word times and counts, and keep text as text.
#pragma once
#include "tools/drill/report/report.h"

namespace keelson::drill {

[[nodiscard]] std::string format_moment(Elapsed moment);  // "12.345 s"
[[nodiscard]] std::string format_length(
    Elapsed length);  // "350 µs", "1.2 ms", "4.5 s", "3 min 20 s"
// "3 kill, 1 restore", or "none".
[[nodiscard]] std::string format_counts(const std::map<std::string, int64_t>& counts);
[[nodiscard]] std::string_view name_of(Span::Kind kind);
// False if its name only repeats its kind.
[[nodiscard]] inline bool has_own_name(const Span& span) { return span.name != name_of(span.kind); }

// A failure whose summary is the first line of `text`, and whose evidence is the rest.
[[nodiscard]] Verdict failed_with(std::string name, const std::string& text);

// For a terminal: one line, with control characters and stray bytes spelled out.
[[nodiscard]] std::string as_line(std::string_view bytes);
// The same for HTML and XML, in an element or a quoted attribute.
[[nodiscard]] std::string as_markup(std::string_view bytes);

}  // namespace keelson::drill
