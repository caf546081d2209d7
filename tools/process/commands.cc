#include "tools/cli/commands.h"

#include <CLI/CLI.hpp>
#include <memory>

#include "tools/client/flags.h"
#include "tools/process/process_commands.h"

namespace keelson::cli {
namespace {

void add_process_target(CLI::App& command, ProcessTarget& process) {
  command.add_option("NAME", process.name, "The Process")->required();
  add_target_flags(command, process.server);
  add_namespace_flag(command, process.server);
}

void add_logs_command(CLI::App& app) {
  const auto options = std::make_shared<LogsOptions>();
  CLI::App& command = *app.add_subcommand("logs", "Print what a Process has written");
  add_process_target(command, options->process);
  command.add_flag("-f,--follow", options->follow,
                   "Go on, over restarts of the Process and the server, until it ends for good");
  command.add_option("--tail", options->tail_lines, "Start this many lines before the end")
      ->check([](const std::string& lines) {
        return lines.starts_with('-') ? "must be 0 or more" : "";
      });
  command.add_option("-c,--sidecar", options->sidecar, "Print this sidecar's output instead");
  command.footer("Example:\n  keelson logs web -f --tail 20 --data-dir /var/lib/keelson");
  on_run(command, [options] { return print_logs(*options); });
}

void add_exec_command(CLI::App& app) {
  const auto options = std::make_shared<ExecOptions>();
  CLI::App& command = *app.add_subcommand(
      "exec", "Run a command with the user, variables and directory of a running Process");
  add_process_target(command, options->process);
  command.add_option("COMMAND", options->command, "After --, the program and its arguments")
      ->required();
  command.add_flag("-i,--stdin", options->input, "Pass standard input to the command");
  command.add_flag("-t,--tty", options->terminal, "Give the command a terminal");
  command.footer(
      "Exits with the command's exit code. Needs the admin role.\n\n"
      "Example:\n  keelson exec web -it --data-dir /var/lib/keelson -- sh");
  on_run(command, [options] { return exec_in_process(*options); });
}

}  // namespace

std::string ProcessTarget::path(const client::Connection& connection,
                                std::string_view subresource) const {
  std::string_view bare = name;
  for (const std::string_view kind : {"process/", "processes/", "proc/", "process.keelson.dev/"}) {
    if (bare.starts_with(kind)) bare.remove_prefix(kind.size());
  }
  return fmt::format("/apis/keelson.dev/v1/namespaces/{}/processes/{}/{}",
                     net::percent_encode(connection.ns()), net::percent_encode(bare), subresource);
}

void add_process_commands(CLI::App& app) {
  add_logs_command(app);
  add_exec_command(app);
}

}  // namespace keelson::cli
