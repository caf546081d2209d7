// tools/cli/commands.h: how each group of commands joins the `keelson` binary.
#pragma once
#include <functional>
#include <optional>
#include <string>

#include "store/result.h"

namespace CLI {
class App;
}

namespace keelson::cli {

// Runs a command whose flags have been parsed, and returns its exit code. An error is printed as
// "keelson: MESSAGE", and exits with 1.
using Action = std::function<Result<int>()>;

// Makes `action` run when `command` is chosen.
void on_run(CLI::App& command, Action action);
// Runs the command that `words` choose, and returns the exit code. The first names the program.
[[nodiscard]] int parse_and_run(CLI::App& app, const std::vector<const char*>& words);
// Prints the error, if it is one.
[[nodiscard]] int exit_code_of(const Result<int>& result);

// A check for a flag. An empty value, as from a shell variable that is not set, must not mean
// "everything", "latest" or "whichever server the environment names".
inline std::string not_empty(const std::string& value) {
  return value.empty() ? "must not be empty" : "";
}

void add_serve_commands(CLI::App& app);
void add_agent_command(CLI::App& app);
void add_node_commands(CLI::App& app);
void add_edge_commands(CLI::App& app);
void add_client_commands(CLI::App& app);
void add_process_commands(CLI::App& app);
void add_recovery_commands(CLI::App& app);
void add_drill_commands(CLI::App& app);

// A drill starts this binary again for its helpers. Nothing if `words` ask for none of them.
[[nodiscard]] std::optional<int> run_drill_helper(const std::vector<const char*>& words);

// `keelson etcd` reads etcd's flag syntax, so it gets its arguments unparsed.
[[nodiscard]] Result<int> run_etcd(const std::vector<std::string>& arguments);

}  // namespace keelson::cli
