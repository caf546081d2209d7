// tools/drill/rehearse/steps.h: shows the steps that controllers plan.
#pragma once
#include "controllers/runtime/preview.h"

namespace keelson::drill {

// A table with a row for each step, each line after `indent`.
[[nodiscard]] std::string steps_table(const std::vector<controllers::PlannedStep>& steps,
                                      std::string_view indent);
// A list, in which every step has every member.
[[nodiscard]] nlohmann::json steps_document(const std::vector<controllers::PlannedStep>& steps);

}  // namespace keelson::drill
