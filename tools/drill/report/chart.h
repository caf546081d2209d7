// tools/drill/report/chart.h (internal): a round's timeline as an SVG element, styled by the page.
#pragma once
#include "tools/drill/report/report.h"

namespace keelson::drill {

[[nodiscard]] std::string draw_timeline(const Round& round);

}  // namespace keelson::drill
