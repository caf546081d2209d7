// The flags and help of the commands that act on a running server.
#include "tools/cli/commands.h"

#include <CLI/CLI.hpp>
#include <memory>
#include <utility>

#include "tools/client/actions.h"
#include "tools/client/flags.h"
#include "tools/client/output.h"

namespace keelson::cli {
namespace {

template <typename Flags>
struct Subcommand {
  CLI::App& command;
  Flags& flags;
};

template <typename Flags>
Subcommand<Flags> add_command(CLI::App& parent, const std::string& name, const std::string& summary,
                              Result<int> (*run)(const Flags&), const std::string& footer) {
  const auto flags = std::make_shared<Flags>();
  CLI::App& command = *parent.add_subcommand(name, summary)->footer(footer);
  add_target_flags(command, flags->target);
  on_run(command, [flags, run] {
    return run(*flags).and_then(
        [](int code) { return flush_output().map([code] { return code; }); });
  });
  return {command, *flags};
}

CLI::Option* add_input_flags(CLI::App& command, Inputs& inputs) {
  CLI::Option* files = command
                           .add_option("-f,--filename", inputs.paths,
                                       "YAML or JSON: files, folders, or - for standard input")
                           ->type_name("PATH");
  command.add_flag("-R,--recursive", inputs.recursive, "Read subfolders too")->needs(files);
  return files;
}

CLI::Option* add_change_flags(CLI::App& command, ChangeFlags& flags) {
  add_namespace_flag(command, flags.target);
  CLI::Option* files = add_input_flags(command, flags.inputs);
  command
      .add_flag("--prune", flags.prune,
                "Delete what was last applied from these paths and is no longer in them")
      ->needs(files);
  command
      .add_option("--set", flags.set,
                  "Name these objects as a set, which --prune then goes by in place of paths")
      ->type_name("NAME")
      ->needs(files);
  return files;
}

void add_choice_flags(CLI::App& command, ChoiceFlags& flags) {
  command.add_option("objects", flags.words, "KIND [NAME...], or KIND/NAME...")->type_name("");
  add_namespace_flag(command, flags.target);
  command.add_flag("-A,--all-namespaces", flags.all_namespaces, "In every namespace");
  command
      .add_option("-l,--selector", flags.labels, "Only those with these labels, such as app=web")
      ->type_name("SELECTOR");
  command.add_option("--field-selector", flags.fields, "Only those with these fields")
      ->type_name("SELECTOR");
  command.add_flag("--ignore-not-found", flags.ignore_not_found,
                   "Skip an object that does not exist");
}

void add_apply(CLI::App& app) {
  auto [command, flags] =
      add_command(app, "apply", "Make the server match files, in one transaction", run_apply,
                  "Examples:\n"
                  "  keelson apply --data-dir D -f web.yaml --wait\n"
                  "  keelson apply --data-dir D -f site/ --prune\n"
                  "  keelson apply --data-dir D --plan site.plan");
  CLI::Option* files = add_change_flags(command, flags);
  command
      .add_option("--plan", flags.plan,
                  "Apply what `keelson plan --out` saved, unless it has gone stale")
      ->type_name("FILE")
      ->excludes(files);
  command.add_flag("--wait", flags.wait,
                   "Wait until the objects are ready, and the pruned ones gone");
  add_duration_flag(command, "--timeout", flags.timeout, "How long to wait");
  add_output_flag(command, flags.output);
}

void add_plan(CLI::App& app) {
  auto [command, flags] = add_command(
      app, "plan", "Show what an apply would change, and what controllers would then do", run_plan,
      "Exit codes: 0 no changes, 2 changes, 3 cannot succeed, 1 no plan could be made.\n\n"
      "Examples:\n"
      "  keelson plan --data-dir D -f site/ --prune\n"
      "  keelson plan --data-dir D -f site/ --out site.plan");
  add_change_flags(command, flags)->required();
  command.add_option("--out", flags.out, "Save the plan for `keelson apply --plan`")
      ->type_name("FILE");
  add_output_flag(command, flags.output);
}

void add_get(CLI::App& app) {
  auto [command, flags] = add_command(app, "get", "Show objects, or follow their changes", run_get,
                                      "Examples:\n"
                                      "  keelson get --data-dir D processes\n"
                                      "  keelson get --data-dir D process web -o yaml\n"
                                      "  keelson get --data-dir D processes -A -l app=web -w");
  add_choice_flags(command, flags);
  command.get_option("objects")->required();
  add_output_flag(command, flags.output, {"name", "wide"});
  command.add_flag("-w,--watch", flags.watch, "Go on to print each change");
  command.add_flag("--no-headers", flags.no_headers, "Leave out a table's first line");
  command.add_flag("--show-managed-fields", flags.show_managed_fields,
                   "Keep metadata.managedFields in JSON and YAML");
}

void add_delete(CLI::App& app) {
  auto [command, flags] = add_command(
      app, "delete", "Delete objects in one transaction, and wait until they are gone", run_delete,
      "Examples:\n"
      "  keelson delete --data-dir D process web\n"
      "  keelson delete --data-dir D -f site/ --ignore-not-found");
  add_choice_flags(command, flags);
  command.add_flag("--all", flags.all, "Every object of the kind");
  add_input_flags(command, flags.inputs)
      ->excludes("objects", "--all", "--all-namespaces", "--selector", "--field-selector");
  add_word_flag(command, "--cascade", flags.cascade, {"background", "foreground", "orphan"},
                "What becomes of the objects that these own");
  command.add_flag("--dry-run", flags.dry_run, "Only show what would be deleted");
  command.add_flag("--wait,!--no-wait", flags.wait,
                   "Wait until they are gone, which is the default");
  add_duration_flag(command, "--timeout", flags.timeout, "How long to wait");
  add_output_flag(command, flags.output);
}

void add_status(CLI::App& app) {
  auto [command, flags] = add_command(
      app, "status", "Show health, size, the last backup, and what is not converging", run_status,
      "Exit codes: 0 all is well, 2 something needs attention, 1 no answer.\n\n"
      "Example:\n  keelson status --data-dir D");
  add_output_flag(command, flags.output);
}

void add_token(CLI::App& app) {
  CLI::App& token =
      *app.add_subcommand("token", "Create, list and revoke the tokens that reach the server")
           ->require_subcommand(1)
           ->footer("Example:\n  keelson token create --data-dir D dashboard --role view");
  const auto create =
      add_command(token, "create", "Make a token, and print it this once", run_token_create,
                  "Example:\n  keelson token create --data-dir D ci --role admin -o kubeconfig > "
                  "ci.kubeconfig");
  create.command.add_option("name", create.flags.name, "What to list and revoke it by")
      ->type_name("")
      ->required();
  add_word_flag(create.command, "--role", create.flags.role, {"view", "admin"},
                "view reads all but Secrets; admin does anything");
  add_output_flag(create.command, create.flags.output, {"kubeconfig"});

  const auto list = add_command(token, "list", "Show the tokens that are good", run_token_list,
                                "Example:\n  keelson token list --data-dir D");
  add_output_flag(list.command, list.flags.output);

  const auto revoke =
      add_command(token, "revoke", "End a token, and the streams that it has open",
                  run_token_revoke, "Example:\n  keelson token revoke --data-dir D ci");
  revoke.command.add_option("name", revoke.flags.name, "As `keelson token list` shows it")
      ->type_name("")
      ->required();
}

}  // namespace

void add_client_commands(CLI::App& app) {
  add_apply(app);
  add_plan(app);
  add_get(app);
  add_delete(app);
  add_status(app);
  add_token(app);
}

}  // namespace keelson::cli
