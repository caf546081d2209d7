// tools/client/plan.h: what an apply would do, found out without doing it; and its saved form.
#pragma once

#include <string>

#include "controllers/runtime/preview.h"
#include "tools/client/changes.h"

namespace keelson::cli {

struct Plan {
  Changes changes;
  controllers::Preview preview = {};

  [[nodiscard]] std::size_t count(std::string_view outcome) const;
  [[nodiscard]] bool has_changes() const { return count("unchanged") < changes.size(); }
  [[nodiscard]] std::size_t blocked_steps() const;
};

// Has the server try the changes in a dry run, and its controllers plan for the result.
[[nodiscard]] Result<Plan> make_plan(const Session& session, Changes changes);

// The file holds the objects themselves, Secrets too, so only its owner can read it.
[[nodiscard]] Result<> save_plan(const Plan& plan, const Path& file);
// Fails with `conflict` if an object of the plan has changed since it was saved, or if controllers
// would now take other steps. Commit the changes `as_read`, to be sure of the first.
[[nodiscard]] Result<Changes> load_current_plan(const Session& session, const Path& file);

// For people, and for programs. Neither shows the values of a Secret.
[[nodiscard]] std::string plan_text(const Session& session, const Plan& plan);
[[nodiscard]] Json plan_json(const Plan& plan);

}  // namespace keelson::cli
