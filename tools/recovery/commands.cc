#include "tools/cli/commands.h"

#include <CLI/CLI.hpp>

#include "tools/client/flags.h"
#include "tools/recovery/actions.h"

namespace keelson::cli {
namespace {

constexpr auto times_help =
    "\nA time is 2027-01-31T14:30:00Z, \"2027-01-31 14:30\" in the local zone, or \"1h30m ago\".";

struct RecoveryCommand {
  CLI::App& app;
  RecoveryFlags& flags;
  CLI::Option& data_dir;
};

RecoveryCommand add_command(CLI::App& parent, const std::string& name, const std::string& purpose,
                            const std::string& footer, Result<> (*action)(const RecoveryFlags&)) {
  const auto flags = std::make_shared<RecoveryFlags>();
  CLI::App& app = *parent.add_subcommand(name, purpose)->footer(footer);
  CLI::Option& data_dir = *app.add_option("--data-dir", flags->data_dir, "The data directory")
                               ->envname("KEELSON_DATA_DIR")
                               ->check(not_empty)
                               ->type_name("DIR");
  add_output_flag(app, flags->output);
  on_run(app, [flags, action] { return action(*flags).map([] { return 0; }); });
  return {app, *flags, data_dir};
}

CLI::Option* add_text(CLI::App& app, const std::string& name, std::optional<std::string>& text,
                      const std::string& help) {
  return app
      .add_option_function<std::string>(
          name, [&text](const std::string& given) { text = given; }, help)
      ->check(not_empty)
      ->type_name(name.starts_with('-') ? "WHEN" : "");
}

void add_listing_flags(CLI::App& app, RecoveryFlags& flags, const std::string& limit_help) {
  app.add_option("--limit", flags.limit, limit_help)
      ->capture_default_str()
      ->check(CLI::Range(0, std::numeric_limits<int>::max()).description(""));
  app.add_flag("--show-secrets", flags.show_secrets, "Show the values of Secrets too");
}

void add_hash_flag(CLI::App& app, RecoveryFlags& flags) {
  app.add_flag("--skip-hash-check", flags.skip_hash_check,
               "Accept a copy of etcd's member/snap/db, which has no hash");
}

void add_backup(CLI::App& parent) {
  auto [app, flags, data_dir] = add_command(
      parent, "backup", "Save a running or stopped store as an etcd snapshot",
      "Example:\n  keelson backup /mnt/backups/monday.db --data-dir /var/lib/keelson", run_backup);
  data_dir.required();
  app.add_option("file", flags.path, "The file to write, or - for standard output")->required();
}

void add_restore(CLI::App& parent) {
  auto [app, flags, data_dir] = add_command(
      parent, "restore", "Make a stopped server's store from a backup",
      std::string("Examples:\n"
                  "  keelson restore monday.db --data-dir /var/lib/keelson --replace\n"
                  "  keelson restore /mnt/archive --at \"10m ago\" --data-dir /var/lib/keelson\n") +
          times_help,
      run_restore);
  data_dir.required();
  app.add_option("source", flags.path,
                 "A snapshot, an archive, or the directory of a stopped Keelson or etcd")
      ->required();
  app.add_flag("--replace", flags.replace, "Set aside the store that is there");
  auto* revision = add_text(app, "--revision", flags.revision, "As --at, taking only a revision");
  auto* time = add_text(app, "--time", flags.time, "As --at, taking only a time");
  add_text(app, "--at", flags.at, "From an archive: as of this time or revision")
      ->excludes(revision, time->excludes(revision));
  app.add_flag("--salvage", flags.salvage,
               "Take what can be read of a damaged store or archive, and report the rest");
  app.add_flag("--users-from-backup", flags.users_from_backup,
               "Take etcd users and roles from the backup, not from the store that is replaced");
  add_hash_flag(app, flags);
}

void add_rewind(CLI::App& parent) {
  auto [app, flags, data_dir] = add_command(
      parent, "rewind", "Take a running server back to an earlier state, by new writes",
      std::string(
          "Example:\n  keelson rewind --to \"10m ago\" --dry-run --data-dir /var/lib/keelson\n") +
          times_help,
      run_rewind);
  data_dir.required();
  add_text(app, "--to", flags.to, "The revision or time to go back to")->required();
  app.add_option("--prefix", flags.prefix, "Only keys that start with this")->check(not_empty);
  app.add_option("--keep", flags.keep, "Leave keys with this prefix alone; may be repeated")
      ->check(not_empty);
  app.add_flag("--dry-run", flags.dry_run, "Show the difference, and change nothing");
  add_listing_flags(app, flags, "List at most this many keys; 0 is all");
}

void add_history(CLI::App& parent) {
  auto [app, flags, data_dir] = add_command(
      parent, "history", "List changes, with their revisions and times",
      std::string("Example:\n  keelson history --prefix /app/ --from \"1h ago\" --data-dir "
                  "/var/lib/keelson\n") +
          times_help,
      run_history);
  auto* key = add_text(app, "key", flags.key, "Only this key");
  app.add_option("--prefix", flags.prefix, "Only keys that start with this")->excludes(key);
  add_text(app, "--from", flags.from, "The first revision or time");
  add_text(app, "--to", flags.to, "The last revision or time");
  app.add_option("--archive", flags.archive, "Read this archive instead")
      ->check(not_empty)
      ->type_name("DIR");
  add_listing_flags(app, flags, "List only the latest so many; 0 is all");
}

void add_verify(CLI::App& parent) {
  auto [app, flags, data_dir] =
      add_command(parent, "verify", "Check a stopped store, a snapshot or an archive",
                  "Example:\n  keelson verify /mnt/backups/monday.db", run_verify);
  app.add_option("path", flags.path, "What to check; otherwise the data directory")
      ->check(not_empty);
  add_hash_flag(app, flags);
}

}  // namespace

void add_recovery_commands(CLI::App& app) {
  add_backup(app);
  add_restore(app);
  add_rewind(app);
  add_history(app);
  add_verify(app);
}

}  // namespace keelson::cli
