#include "tools/drill/rehearse/steps.h"

#include <absl/strings/str_split.h>

#include "tools/client/output.h"

namespace keelson::drill {

std::string steps_table(const std::vector<controllers::PlannedStep>& steps,
                        std::string_view indent) {
  std::vector<cli::Columns::Row> rows;
  rows.reserve(steps.size());
  for (const controllers::PlannedStep& step : steps) {
    const controllers::ObjectName& object = step.object;
    std::string text = step.description;
    if (step.destructive) text += "  [destructive]";
    if (!step.blocked.empty()) text += fmt::format("  [cannot succeed: {}]", step.blocked);
    rows.push_back({step.controller,
                    object.kind.empty() ? "-"
                                        : fmt::format("{} {}{}{}", object.kind, object.ns,
                                                      object.ns.empty() ? "" : "/", object.name),
                    std::move(text)});
  }
  const std::string table = cli::Columns().format(std::move(rows));
  std::string indented;
  for (const auto line : absl::StrSplit(table, '\n', absl::SkipEmpty())) {
    indented += fmt::format("{}{}\n", indent, std::string(line));
  }
  return indented;
}

nlohmann::json steps_document(const std::vector<controllers::PlannedStep>& steps) {
  nlohmann::json list = nlohmann::json::array();
  for (const controllers::PlannedStep& step : steps) {
    list.push_back({{"controller", step.controller},
                    {"kind", step.object.kind},
                    {"namespace", step.object.ns},
                    {"name", step.object.name},
                    {"description", step.description},
                    {"stage", step.stage},
                    {"destructive", step.destructive},
                    {"blocked", step.blocked}});
  }
  return list;
}

}  // namespace keelson::drill
