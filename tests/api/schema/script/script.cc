#include "tests/api/schema/script/script.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "tests/support/scratch.h"

namespace keelson::test::script {
namespace {

std::vector<std::string> lines_of(const std::string& path) {
  return absl::StrSplit(read_file(source_dir() / path), '\n');
}

std::pair<std::string, std::string> split_at(const std::string& text, char separator) {
  return absl::StrSplit(text, absl::MaxSplits(separator, 1));
}

}  // namespace

std::vector<std::string> names() {
  return {"definitions", "ownership", "patches", "rules", "shapes", "values"};
}

std::vector<Step> read(const std::string& name) {
  std::vector<Step> steps;
  int number = 0;
  for (const std::string& line : lines_of("tests/api/schema/script/" + name + ".txt")) {
    ++number;
    if (line.starts_with("  ")) {
      steps.back().answer.push_back(line.substr(2));
    } else if (!line.empty() && line[0] != '#') {
      const auto [command, body] = split_at(line, ' ');
      const auto [verb, manager] = split_at(command, ':');
      steps.push_back({fmt::format("{}.txt:{}", name, number),
                       verb,
                       manager,
                       body.empty() ? Json() : Json::parse(body),
                       {}});
    }
  }
  return steps;
}

Json root_schema(const Json& spec_schema) {
  return {{"type", "object"}, {"properties", {{"spec", spec_schema}}}};
}

std::vector<std::string> accepted(const Step& step, const Json& object) {
  if (step.defines()) return {};
  std::vector<std::string> lines{object.value("spec", Json()).dump()};
  if (step.manager.empty()) return lines;
  for (const Json& entry : object.at("metadata").at("managedFields")) {
    lines.push_back(fmt::format("{} {} {}", entry.value("manager", ""),
                                entry.value("operation", ""), entry.at("fieldsV1").dump()));
  }
  std::sort(lines.begin() + 1, lines.end());
  return lines;
}

std::vector<std::string> refused(const Step& step, const schema::Causes& causes) {
  std::set<std::string> lines;
  for (const Cause& cause : causes) {
    // Each server has its own way to the schema of `spec`.
    constexpr std::string_view start = "properties[spec]";
    const std::string field =
        step.defines() ? "spec" + cause.field.substr(cause.field.find(start) + start.size())
                       : cause.field;
    // For a configuration that does not fit its schema, only Keelson gives causes.
    if ((step.verb == "apply" || step.verb == "force") && cause.reason != "FieldManagerConflict")
      continue;
    lines.insert(field + ": " + (step.defines() ? cause.reason : cause.message));
  }
  if (lines.empty()) return {"refused"};
  return {lines.begin(), lines.end()};
}

std::vector<Expression> expressions() {
  std::vector<Expression> all;
  bool in_kubernetes = true;
  for (const std::string& line : lines_of("tests/api/cel/expressions.txt")) {
    if (line.starts_with("# Beyond Kubernetes")) in_kubernetes = false;
    if (line.empty() || line[0] == '#') continue;
    const auto [outcome, source] = split_at(line, ' ');
    all.push_back({outcome, source, in_kubernetes});
  }
  return all;
}

}  // namespace keelson::test::script
