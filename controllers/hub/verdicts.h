// controllers/hub/verdicts.h: the status of each Location, Placement and StatusSummary, and each
// Mailbox, from what is known of the sites. It does no I/O.
#pragma once
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "controllers/placement/sites.h"
#include "controllers/summary/kind.h"

namespace keelson::hub {

using controllers::Json;

struct Verdict {
  int64_t generation = 0;
  Json members = Json::object();                   // Of the status, but for the common ones.
  std::vector<controllers::Condition> conditions;  // Without their generations and times.
};

// It changes only with contact, so that a change to a workload writes nothing for each site. Empty
// while it is too early to tell.
[[nodiscard]] std::optional<Verdict> judge_location(const placement::Site& site);
[[nodiscard]] std::map<std::string, Verdict> judge_placements(
    const std::map<std::string, placement::Fleet::Binding>& placements,
    const placement::Sites& sites);
[[nodiscard]] Verdict judge_summary(int64_t generation,
                                    const Result<summary::StatusSummary::Status>& status);

enum class Extent { counts, everything };
[[nodiscard]] Json mailbox_of(const placement::Site& site, Extent extent);

}  // namespace keelson::hub
