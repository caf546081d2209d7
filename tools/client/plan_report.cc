// Shows a plan.
#include <absl/strings/str_split.h>

#include <algorithm>
#include <span>

#include "tools/client/difference.h"
#include "tools/client/output.h"
#include "tools/client/plan.h"

namespace keelson::cli {
namespace {

constexpr std::size_t max_shown_value_bytes = 2000;
constexpr std::size_t max_shown_lines = 200;

std::vector<FieldChange> fields_of(const Change& change) {
  if (change.prunes()) return {};
  return three_way(change.object(), change.manifest.config, change.live, change.result);
}

std::string shown(const Json& value) {
  const std::string text = value.dump();
  if (text.size() <= max_shown_value_bytes) return escaped(text);
  return fmt::format("({} bytes; see -o json)", text.size());
}

bool has_lines(const Json& value) {
  return resource::text_of(value).find('\n') != std::string_view::npos;
}

std::vector<std::string> lines_of(const Json& value) {
  if (value.is_null()) return {};
  return absl::StrSplit(value.is_string() ? value.get<std::string>() : value.dump(), '\n');
}

std::string marked_lines(std::span<const std::string> lines, char mark, Colour colour) {
  std::string text;
  for (const std::string& line : lines.first(std::min(lines.size(), max_shown_lines))) {
    text += paint(colour, fmt::format("        {} {}", mark, escaped(line))) + "\n";
  }
  if (lines.size() > max_shown_lines) {
    text += fmt::format("        {} ({} more lines)\n", mark, lines.size() - max_shown_lines);
  }
  return text;
}

// The lines from the first that differs to the last.
std::string line_difference(const Json& live, const Json& wanted) {
  std::vector<std::string> old_lines = lines_of(live);
  std::vector<std::string> new_lines = lines_of(wanted);
  // The empty line after a final line end is shown only if one text has it and the other not.
  if (live.is_null() && new_lines.back().empty()) new_lines.pop_back();
  if (wanted.is_null() && old_lines.back().empty()) old_lines.pop_back();
  const auto [old_begin, new_begin] = std::ranges::mismatch(old_lines, new_lines);
  const auto [old_end, new_end] =
      std::mismatch(old_lines.rbegin(), std::reverse_iterator(old_begin), new_lines.rbegin(),
                    std::reverse_iterator(new_begin));
  return marked_lines({old_begin, old_end.base()}, '-', Colour::red) +
         marked_lines({new_begin, new_end.base()}, '+', Colour::green);
}

std::string drift_remark(const FieldChange& field) {
  if (!field.drift) return "";
  const std::string who = field.by.empty() ? "someone else" : escaped(field.by);
  std::string remark =
      fmt::format("  # drift: {} by {}", field.live.is_null() ? "removed" : "set", who);
  if (field.kept) remark += "; not in the files, so it stays";
  if (!field.applied.is_null() && !has_lines(field.applied))
    remark += "; last applied " + shown(field.applied);
  return paint(Colour::yellow, remark);
}

std::string field_text(const FieldChange& field) {
  const std::string path = escaped(field.path);
  const bool by_line = !field.kept && (has_lines(field.live) || has_lines(field.wanted));
  const auto line = [&](Colour colour, char mark, const std::string& values) {
    return paint(colour, fmt::format("    {} {}:{}", mark, path, by_line ? "" : " " + values)) +
           drift_remark(field) + "\n" + (by_line ? line_difference(field.live, field.wanted) : "");
  };
  if (field.kept) return line(Colour::faint, '=', shown(field.live));
  if (field.live.is_null()) return line(Colour::green, '+', shown(field.wanted));
  if (field.wanted.is_null()) return line(Colour::red, '-', shown(field.live));
  return line(Colour::none, '~', shown(field.live) + " -> " + shown(field.wanted));
}

std::string change_text(const Session& session, const Change& change) {
  const std::string name = session.describe(change.object());
  if (change.prunes()) return paint(Colour::red, fmt::format("- {} will be deleted", name)) + "\n";
  std::string fields;
  for (const FieldChange& field : fields_of(change)) fields += field_text(field);
  const std::string_view outcome = change.outcome();
  if (outcome == "unchanged")
    return fields.empty() ? "" : fmt::format("= {} is unchanged\n{}", name, fields);
  const bool is_new = outcome == "created";
  return fmt::format("{}  ({})\n{}",
                     is_new ? paint(Colour::green, "+ " + name + " will be created")
                            : paint(Colour::yellow, "~ " + name + " will be changed"),
                     change.manifest.place(), fields);
}

std::string steps_text(const controllers::Preview& preview) {
  if (preview.steps.empty()) return "";
  std::string text = "Controllers would then take these steps:\n";
  const controllers::PlannedStep* previous = nullptr;
  int number = 0;
  for (const controllers::PlannedStep& step : preview.steps) {
    const auto& object = step.object;
    if (previous == nullptr || previous->object != object ||
        previous->controller != step.controller) {
      text += escaped(fmt::format("  {} {}{}{}", object.kind, object.ns,
                                  object.ns.empty() ? "" : "/", object.name)) +
              "\n";
      number = 1;
    } else if (previous->stage != step.stage) {
      ++number;  // Steps that share a number run in parallel.
    }
    text += fmt::format("    {}. {}{}\n", number, escaped(step.description),
                        step.destructive ? paint(Colour::red, "  [destructive]") : "");
    if (!step.blocked.empty()) {
      text += paint(Colour::red, "       cannot succeed: " + escaped(step.blocked)) + "\n";
    }
    previous = &step;
  }
  return text + (preview.truncated ? "  ... and more, which were not followed\n\n" : "\n");
}

std::string summary_text(const Plan& plan) {
  std::string text =
      plan.has_changes()
          ? fmt::format("Plan: {} to create, {} to change, {} to delete, {} unchanged.",
                        plan.count("created"), plan.count("configured"), plan.count("pruned"),
                        plan.count("unchanged"))
          : "No changes.";
  if (const std::size_t blocked = plan.blocked_steps(); blocked > 0) {
    text += paint(Colour::red,
                  fmt::format(" {} step{} cannot succeed.", blocked, blocked == 1 ? "" : "s"));
  }
  return text + "\n";
}

Json change_json(const Change& change) {
  Json fields = Json::array();
  for (const FieldChange& field : fields_of(change)) {
    fields.push_back({{"path", field.path},
                      {"lastApplied", field.applied},
                      {"live", field.live},
                      {"wanted", field.wanted},
                      {"drift", field.drift},
                      {"driftBy", field.by},
                      {"kept", field.kept}});
  }
  Json json = change.summary();
  json["fields"] = std::move(fields);
  return json;
}

}  // namespace

std::string plan_text(const Session& session, const Plan& plan) {
  std::string objects;
  for (const Change& change : plan.changes) objects += change_text(session, change);
  return objects + (objects.empty() ? "" : "\n") + steps_text(plan.preview) + summary_text(plan);
}

Json plan_json(const Plan& plan) {
  Json json = controllers::encode_fields(plan.preview);
  json["objects"] = Json::array();
  for (const Change& change : plan.changes) json["objects"].push_back(change_json(change));
  json["hasChanges"] = plan.has_changes();
  json["canSucceed"] = plan.blocked_steps() == 0;
  return json;
}

}  // namespace keelson::cli
