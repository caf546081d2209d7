#include "tools/drill/replay/command.h"

#include <absl/strings/match.h>
#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>

#include "api/recovery/moment.h"
#include "tools/cli/commands.h"
#include "tools/client/flags.h"
#include "tools/client/output.h"
#include "tools/drill/lab/lab.h"
#include "tools/drill/rehearse/steps.h"
#include "tools/drill/replay/conditions.h"
#include "tools/drill/report/text.h"
#include "tools/recovery/display.h"

namespace keelson::drill {
namespace {

constexpr size_t max_shown_fields = 12;

struct ReplayFlags {
  std::string archive;
  std::string from;
  std::string to;
  std::vector<std::string> conditions;
  bool step = false;
  bool no_plans = false;
  std::string output;
};

std::string brief_value(const nlohmann::json& value) {
  if (value.is_null()) return "(none)";
  return cli::excerpt(value.is_string()
                          ? value.get<std::string>()
                          : value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

// Adds a line for each member that differs.
void list_differences(const std::string& path, const nlohmann::json& before,
                      const nlohmann::json& after, std::vector<std::string>& lines) {
  // What `apply` remembers only repeats the rest.
  if (before == after || absl::StrContains(path, "/last-applied")) return;
  const auto is_record = [](const nlohmann::json& item) { return item.is_object(); };
  if (before.is_array() && after.is_array() && before.size() == after.size() &&
      std::all_of(after.begin(), after.end(), is_record)) {
    for (size_t index = 0; index < after.size(); ++index) {
      list_differences(fmt::format("{}[{}]", path, index), before[index], after[index], lines);
    }
    return;
  }
  if (!before.is_object() || !after.is_object()) {
    lines.push_back(fmt::format("{}{}{} -> {}", as_line(path), path.empty() ? "" : ": ",
                                brief_value(before), brief_value(after)));
    return;
  }
  const auto descend = [&](const std::string& name) {
    list_differences(path.empty() ? name : fmt::format("{}.{}", path, name),
                     resource::member(before, name), resource::member(after, name), lines);
  };
  for (const auto& member : after.items()) descend(member.key());
  for (const auto& member : before.items()) {
    if (!after.contains(member.key())) descend(member.key());
  }
}

std::string revision_text(const ReplayedRevision& replayed) {
  std::string text =
      fmt::format("Revision {}, {}\n", replayed.revision, format_time(replayed.time));
  for (const ReplayedChange& change : replayed.changes) {
    text += fmt::format("  {:<6}  {}\n", change.action, as_line(change.key));
    std::vector<std::string> lines;
    if (change.action == "update" || change.after.is_string()) {
      list_differences("", change.before, change.after, lines);
    }
    for (size_t index = 0; index < std::min(lines.size(), max_shown_fields); ++index) {
      text += fmt::format("          {}\n", lines[index]);
    }
    if (lines.size() > max_shown_fields) text += "          ...\n";
  }
  return text + steps_table(replayed.steps, "  plan    ");
}

// Shows each revision and waits for a line. When the input ends, it shows the rest without waiting.
class Stepper {
 public:
  bool operator()(const ReplayedRevision& replayed) {
    if (is_running_) return true;
    cli::print(revision_text(replayed));
    if (!cli::flush_output()) return false;
    if (std::cin.peek() == EOF) return true;
    std::string answer;
    std::getline(std::cin, answer);
    is_running_ = answer.starts_with('c');
    return !answer.starts_with('q');
  }

 private:
  bool is_running_ = false;
};

std::string outcome_text(const ReplayOutcome& outcome, const ReplayFlags& flags, Elapsed took) {
  std::string text;
  if (const auto& broken = outcome.broken) {
    text = fmt::format("{} revision {}: {}\n",
                       broken->held_until ? "The condition first fails at"
                                          : "The condition already fails at the start, at",
                       broken->at.revision, cli::escaped(broken->condition));
    if (!broken->why.empty())
      text += fmt::format("It cannot be evaluated: {}\n", as_line(broken->why));
    if (broken->held_until) {
      text += fmt::format("\n{}\nIt last held at revision {}, which `keelson rewind --to` takes.\n",
                          revision_text(broken->at), broken->held_until);
    }
  } else if (!flags.conditions.empty()) {
    text = "Every condition held at every revision.\n";
  }
  return text +
         fmt::format(
             "Replayed {} with {}, from {} to {}, in {}.{}\n"
             "The replayed state matches the recorded one: {}, and {} on the way.\n",
             cli::counted(outcome.revisions, "revision"), cli::counted(outcome.changes, "change"),
             outcome.from, outcome.reached, format_length(took),
             flags.no_plans
                 ? ""
                 : fmt::format(" Controllers planned {}.", cli::counted(outcome.steps, "step")),
             cli::counted(outcome.keys, "key"), cli::counted(outcome.snapshots, "snapshot"));
}

nlohmann::json outcome_document(const ReplayOutcome& outcome) {
  nlohmann::json document = {{"from", outcome.from.value},     {"to", outcome.reached.value},
                             {"revisions", outcome.revisions}, {"changes", outcome.changes},
                             {"steps", outcome.steps},         {"keys", outcome.keys},
                             {"snapshots", outcome.snapshots}};
  if (const auto& broken = outcome.broken) {
    document["broken"] = {{"condition", broken->condition},
                          {"error", broken->why},
                          {"revision", broken->at.revision.value},
                          {"time", format_time(broken->at.time)},
                          {"held_until", broken->held_until.value},
                          {"changes", changes_document(broken->at.changes)},
                          {"steps", steps_document(broken->at.steps)}};
  }
  return document;
}

Result<std::optional<Moment>> moment_of(const std::string& text) {
  if (text.empty()) return std::nullopt;
  return recovery::parse_moment(text);
}

Result<int> run_replay(const ReplayFlags& flags) {
  if (flags.step && !flags.output.empty()) {
    return fail(Code::invalid_argument, "--step prints text; leave out --output");
  }
  spdlog::set_level(spdlog::level::warn);
  KEELSON_LET(from, moment_of(flags.from));
  KEELSON_LET(to, moment_of(flags.to));
  KEELSON_LET(lab, Lab::open());
  cli::ProgressDisplay progress;
  ReplayOptions options{flags.archive, lab->path(), from, to, flags.conditions, !flags.no_plans};
  if (flags.step) {
    cli::note("Enter: the next revision. c: continue at full speed. q: stop here.");
    options.on_revision = Stepper();
  } else {
    options.progress = progress.callback();
  }
  const Elapsed began = system_clock()->elapsed();
  KEELSON_LET(outcome, replay(options));
  progress.clear();
  cli::print(flags.output.empty() ? outcome_text(outcome, flags, system_clock()->elapsed() - began)
                                  : cli::to_document(outcome_document(outcome), flags.output));
  KEELSON_TRY(cli::flush_output());
  return outcome.broken ? 2 : 0;
}

}  // namespace

void add_replay_command(CLI::App& drill) {
  const auto flags = std::make_shared<ReplayFlags>();
  CLI::App& command = *drill.add_subcommand(
      "replay", "Feed an archive's history through a scratch store and the controllers' planners");
  command.footer(
      "A condition is CEL over revision, time, changes, steps, objects and keys. The replay stops\n"
      "at the first revision where one fails, and exits with 2.\n\n"
      "Examples:\n"
      "  keelson drill replay /mnt/archive --from \"2h ago\" \\\n"
      "      --expect 'objects.configmaps[\"default/app\"].data.mode == \"live\"'\n"
      "  keelson drill replay /mnt/archive --from 8523417731201 --to 8523417731260 --step");
  command.add_option("archive", flags->archive, "The directory of an archive")->required();
  const auto add_moment = [&](const std::string& name, std::string& text, const std::string& help) {
    command.add_option(name, text, help)->check(cli::not_empty)->type_name("WHEN");
  };
  add_moment("--from", flags->from,
             "The time or revision to start from. Default: the timeline's start");
  add_moment("--to", flags->to, "The time or revision to end at. Default: the timeline's end");
  command.add_option("--expect", flags->conditions, "A condition that must hold at every revision")
      ->allow_extra_args(false)
      ->check(cli::not_empty)
      ->type_name("CEL");
  command.add_flag("--step", flags->step, "Show each revision with its plans, and wait for Enter");
  command.add_flag("--no-plans", flags->no_plans, "Leave out the planners, which is faster");
  cli::add_output_flag(command, flags->output);
  cli::on_run(command, [flags] { return run_replay(*flags); });
}

}  // namespace keelson::drill
