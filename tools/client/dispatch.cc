// Runs the command that was chosen. It is in a library so that an embedder's drills can too.
#include <CLI/CLI.hpp>

#include "tools/cli/commands.h"

namespace keelson::cli {

int exit_code_of(const Result<int>& result) {
  if (result) return *result;
  fmt::print(stderr, "keelson: {}\n", result.error().message);
  return 1;
}

void on_run(CLI::App& command, Action action) {
  // CLI11 carries an exit code out of a callback only by throwing it.
  command.callback(
      [action = std::move(action)] { throw CLI::RuntimeError(exit_code_of(action())); });
}

int parse_and_run(CLI::App& app, const std::vector<const char*>& words) {
  constexpr int usage_exit_code = 64;  // EX_USAGE, which leaves small codes to the commands.
  try {
    app.parse(static_cast<int>(words.size()), words.data());
  } catch (const CLI::RuntimeError& finished) {
    return finished.get_exit_code();
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : usage_exit_code;
  }
  fmt::print(stderr, "{}", app.help());
  return usage_exit_code;
}

}  // namespace keelson::cli
