// Runs the command that was chosen. It is in a library so that an embedder's drills can too.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <optional>
#include <span>

#include "tools/cli/commands.h"

namespace keelson::cli {
namespace {

// CLI11 would report a mistyped command as stray arguments, or as a missing one.
std::optional<std::string> mistaken_command(const CLI::App& app, std::span<const char* const> words,
                                            const std::string& so_far) {
  const auto commands = app.get_subcommands({});
  const std::string word = words.empty() ? "" : words.front();
  if (commands.empty() || app.get_option_no_throw(word) != nullptr) return std::nullopt;
  std::vector<std::string> names;
  for (const CLI::App* command : commands) {
    if (command->check_name(word)) {
      return mistaken_command(*command, words.subspan(1), fmt::format("{} {}", so_far, word));
    }
    if (!command->get_group().empty()) names.push_back(command->get_name());
  }
  const std::string problem = word.empty()            ? "needs a command"
                              : word.starts_with('-') ? "needs its command before any flag"
                                                      : fmt::format("has no command {:?}", word);
  return fmt::format("`{}` {}. Its commands are: {}", so_far, problem, fmt::join(names, ", "));
}

}  // namespace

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
  const auto arguments = std::span(words).subspan(1);
  if (const auto mistake = mistaken_command(app, arguments, app.get_name());
      mistake && !arguments.empty()) {
    fmt::print(stderr, "{}\n", *mistake);
    return usage_exit_code;
  }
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
