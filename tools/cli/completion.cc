#include "tools/cli/completion.h"

#include <absl/strings/str_split.h>

#include <CLI/CLI.hpp>
#include <map>

#include "tools/client/output.h"

namespace keelson::cli {
namespace {

const std::map<std::string, std::string_view>& completion_scripts() {
  static const std::map<std::string, std::string_view> scripts = {{"bash", R"(_keelson() {
  mapfile -t COMPREPLY < <("${COMP_WORDS[0]}" __complete "${COMP_WORDS[@]:1:COMP_CWORD}")
}
complete -o default -F _keelson keelson
)"},
                                                                  {"zsh", R"sh(#compdef keelson
_keelson() {
  local -a found=(${(f)"$($words[1] __complete "${(@)words[2,CURRENT]}")"})
  if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _keelson ]]; then _keelson; else compdef _keelson keelson; fi
)sh"},
                                                                  {"fish", R"(function __keelson
  set -l words (commandline -opc)
  set -l typed (commandline -ct)
  $words[1] __complete $words[2..] "$typed" | string match -r '.+'; or __fish_complete_path "$typed"
end
complete -c keelson -f -a '(__keelson)'
)"}};
  return scripts;
}

std::vector<std::string> candidates_after(const CLI::App& command, const std::string& previous,
                                          bool for_flag) {
  const CLI::Option* flag =
      previous.starts_with('-') ? command.get_option_no_throw(previous) : nullptr;
  if (flag != nullptr && flag->get_expected_min() > 0) {
    // A flag with a choice of values has them as its type: "json|yaml".
    const std::string type = flag->get_type_name();
    if (type.find('|') == std::string::npos) return {};
    return absl::StrSplit(type, '|');
  }
  std::vector<std::string> candidates;
  if (!for_flag) {
    for (const CLI::App* below : command.get_subcommands({})) {
      if (!below->get_group().empty()) candidates.push_back(below->get_name());
    }
    return candidates;
  }
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_group().empty()) continue;
    for (const std::string& name : option->get_lnames()) candidates.push_back("--" + name);
  }
  return candidates;
}

}  // namespace

void add_completion_command(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("completion", "Print a shell's script for completion")
                           ->footer("Example:\n  source <(keelson completion bash)");
  const auto shell = std::make_shared<std::string>();
  command.add_option("shell", *shell, "bash, zsh or fish")
      ->type_name("")
      ->check(CLI::IsMember({"bash", "zsh", "fish"}).description(""))
      ->required();
  on_run(command, [shell] {
    print(completion_scripts().at(*shell));
    return flush_output().map([] { return 0; });
  });
}

void print_completions(const CLI::App& app, const std::vector<std::string>& words) {
  if (words.empty()) return;
  const CLI::App* command = &app;
  for (auto word = words.begin(); word + 1 != words.end(); ++word) {
    if (*word == "--") return;
    const auto named =
        command->get_subcommands([&](const CLI::App* below) { return below->check_name(*word); });
    if (!named.empty()) command = named.front();
  }
  const std::string& typed = words.back();
  const std::string previous = words.size() > 1 ? words[words.size() - 2] : "";
  for (const std::string& word : candidates_after(*command, previous, typed.starts_with('-'))) {
    if (word.starts_with(typed)) print(word + "\n");
  }
}

}  // namespace keelson::cli
