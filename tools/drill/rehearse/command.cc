#include "tools/drill/rehearse/command.h"

#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <array>
#include <nlohmann/json.hpp>

#include "api/recovery/lines.h"
#include "api/recovery/moment.h"
#include "tools/cli/commands.h"
#include "tools/client/flags.h"
#include "tools/client/output.h"
#include "tools/drill/lab/lab.h"
#include "tools/drill/rehearse/rehearse.h"
#include "tools/drill/rehearse/steps.h"
#include "tools/drill/report/text.h"
#include "tools/recovery/display.h"

namespace keelson::drill {
namespace {

struct RehearseFlags {
  std::string source;
  std::string at;
  std::string data_dir;
  std::string node_name;
  std::string output;
  bool skip_hash_check = false;
  int limit = 20;
};

constexpr std::array lost_fates{LostKey::Fate::vanishes, LostKey::Fate::reverts,
                                LostKey::Fate::returns};

const char* word_for(LostKey::Fate fate) {
  constexpr std::array words{"vanishes", "reverts", "returns"};
  return words.at(static_cast<size_t>(fate));
}

int64_t count_of(const Losses& losses, LostKey::Fate fate) {
  const auto found = losses.counts.find(fate);
  return found == losses.counts.end() ? 0 : found->second;
}

std::string losses_text(const Rehearsal& rehearsal, const RehearseFlags& flags) {
  if (!rehearsal.losses) {
    return fmt::format("Lost: every write after revision {}. They cannot be listed: {}.\n",
                       rehearsal.backup.revision, as_line(rehearsal.losses.error().message));
  }
  const Losses& losses = *rehearsal.losses;
  std::string text = fmt::format(
      "Lost, against {} at revision {}: {}.\n",
      flags.data_dir.empty() ? "the archive's latest state" : "the live store", losses.present,
      losses.commits ? cli::counted(*losses.commits, "commit")
      : losses.is_same_store
          ? "commits that cannot be counted, since its history does not lead on from the backup"
          : "commits that cannot be counted, since the backup is of another store");
  int64_t total = 0;
  for (const auto& [fate, count] : losses.counts) total += count;
  if (total == 0) return text + "No key would change.\n";
  text += fmt::format(
      "{} would vanish, {} revert to an older value, and {} return from deletion:\n",
      cli::counted(count_of(losses, LostKey::Fate::vanishes), "key"),
      count_of(losses, LostKey::Fate::reverts), count_of(losses, LostKey::Fate::returns));
  for (const LostKey& lost : losses.keys) {
    text += fmt::format("  {:<8}  {}\n", word_for(lost.fate), as_line(lost.key));
  }
  const int64_t more = total - std::ssize(losses.keys);
  return more == 0 ? text : text + fmt::format("  and {} more; --limit 0 lists all\n", more);
}

std::string rehearsal_text(const Rehearsal& rehearsal, const RehearseFlags& flags) {
  const ImageInfo& backup = rehearsal.backup;
  std::string text = fmt::format(
      "{} restores: {} as of revision {}{}.\nTime to serve: {} (restore {}, start {}).\n\n{}\n",
      as_line(flags.source), cli::counted(rehearsal.keys, "key"), backup.revision,
      backup.time ? fmt::format(" ({})", format_time(*backup.time)) : "",
      format_length(rehearsal.restore_time + rehearsal.start_time),
      format_length(rehearsal.restore_time), format_length(rehearsal.start_time),
      losses_text(rehearsal, flags));

  const std::vector<controllers::PlannedStep>& steps = rehearsal.plan.steps;
  text += fmt::format(
      "{}, controllers would take {}{}\n{}",
      flags.data_dir.empty() ? "On a machine where nothing runs" : "Beside what runs here now",
      cli::counted(std::ssize(steps), "step"), steps.empty() ? "." : ":", steps_table(steps, "  "));
  if (rehearsal.plan.truncated) text += "  and more, which were not followed\n";
  return text + "\nThis was a rehearsal: nothing was run or changed.\n";
}

recovery::Line losses_document(const Result<Losses>& found) {
  if (!found) return {{"unknown", found.error().message}};
  recovery::Line document = {{"present_revision", found->present.value},
                             {"same_store", found->is_same_store}};
  if (found->commits) document["commits"] = *found->commits;
  for (const LostKey::Fate fate : lost_fates) document[word_for(fate)] = count_of(*found, fate);
  document["keys"] = recovery::Line::array();
  for (const LostKey& lost : found->keys) {
    document["keys"].push_back({{"fate", word_for(lost.fate)}});
    recovery::put_bytes(document["keys"].back(), "key", lost.key);
  }
  return document;
}

recovery::Line rehearsal_document(const Rehearsal& rehearsal) {
  const auto seconds = [](Elapsed time) { return std::chrono::duration<double>(time).count(); };
  recovery::Line document = {
      {"revision", rehearsal.backup.revision.value},
      {"keys", rehearsal.keys},
      {"seconds_to_serve", seconds(rehearsal.restore_time + rehearsal.start_time)},
      {"restore_seconds", seconds(rehearsal.restore_time)},
      {"start_seconds", seconds(rehearsal.start_time)},
      {"lost", losses_document(rehearsal.losses)},
      {"steps", steps_document(rehearsal.plan.steps)},
      {"truncated", rehearsal.plan.truncated}};
  if (rehearsal.backup.time) document["time"] = format_time(*rehearsal.backup.time);
  return document;
}

Result<int> run_rehearsal(const RehearseFlags& flags) {
  spdlog::set_level(spdlog::level::warn);
  cli::ProgressDisplay progress;
  RehearsalOptions options{.source = {.path = flags.source, .has_hash = !flags.skip_hash_check},
                           .plane = {.data_dir = flags.data_dir, .node_name = flags.node_name},
                           .limit = static_cast<size_t>(flags.limit),
                           .progress = progress.callback()};
  if (!flags.at.empty()) {
    KEELSON_LET(moment, recovery::parse_past_moment(flags.at));
    options.source.at = moment;
  }
  KEELSON_LET(lab, Lab::open());
  options.scratch = lab->path();
  KEELSON_LET(rehearsal, rehearse(options));
  progress.clear();
  if (flags.output.empty()) {
    cli::print(rehearsal_text(rehearsal, flags));
  } else {
    cli::print_document(rehearsal_document(rehearsal), flags.output);
  }
  return cli::flush_output().map([] { return 0; });
}

}  // namespace

void add_rehearse_command(CLI::App& drill) {
  const auto flags = std::make_shared<RehearseFlags>();
  CLI::App& command = *drill.add_subcommand(
      "rehearse", "Restore a backup into a scratch directory, and report what would follow");
  command.footer(
      "It reports the time to serve, the writes that would be lost, and each controller's plan.\n"
      "It only plans: it runs nothing from the backup. The scratch directory is under $TMPDIR.\n\n"
      "Examples:\n"
      "  keelson drill rehearse monday.db --data-dir /var/lib/keelson\n"
      "  keelson drill rehearse /mnt/archive --at \"10m ago\"");
  command.add_option("source", flags->source, "A snapshot or an archive")->required();
  command
      .add_option("--at", flags->at, "For an archive: a time or a revision. Default: its latest")
      ->check(cli::not_empty)
      ->type_name("WHEN");
  command
      .add_option("--data-dir", flags->data_dir,
                  "The live directory, to compare with its store and processes. It is only read")
      ->envname("KEELSON_DATA_DIR")
      ->check(cli::not_empty)
      ->type_name("DIR");
  command
      .add_option("--node-name", flags->node_name,
                  "The restored server's. Default: that of --data-dir, or else the backup's")
      ->check(cli::not_empty)
      ->type_name("NAME");
  command.add_option("--limit", flags->limit, "How many lost keys to name; 0 is all")
      ->capture_default_str()
      ->check(CLI::Range(0, std::numeric_limits<int>::max()).description(""));
  command.add_flag("--skip-hash-check", flags->skip_hash_check,
                   "Accept a copy of etcd's member/snap/db, which has no hash");
  cli::add_output_flag(command, flags->output);
  cli::on_run(command, [flags] { return run_rehearsal(*flags); });
}

}  // namespace keelson::drill
