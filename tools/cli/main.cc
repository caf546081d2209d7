#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <filesystem>
#include <vector>

#include "tools/cli/about.h"
#include "tools/cli/commands.h"
#include "tools/cli/completion.h"
#include "tools/daemon/daemon.h"

namespace keelson::cli {
namespace {

int run(std::vector<const char*> words) {
  if (const std::optional<int> code = run_drill_helper(words)) return *code;
  const bool named_etcd = std::filesystem::path(words[0]).filename() == "etcd";
  // `keelson help COMMAND` is `keelson COMMAND --help`.
  if (!named_etcd && words.size() > 1 && std::string_view(words[1]) == "help") {
    words.erase(words.begin() + 1);
    words.push_back("--help");
  }
  if (named_etcd || (words.size() > 1 && std::string_view(words[1]) == "etcd")) {
    return exit_code_of(run_etcd({words.begin() + (named_etcd ? 1 : 2), words.end()}));
  }

  CLI::App app("Keelson: a durable key-value store and control plane that can go back in time",
               "keelson");
  app.require_subcommand(0, 1);
  add_serve_commands(app);
  add_agent_command(app);
  app.add_subcommand("etcd", "Run the store alone, as a drop-in for one etcd");
  add_edge_commands(app);
  add_client_commands(app);
  add_process_commands(app);
  add_node_commands(app);
  add_recovery_commands(app);
  add_drill_commands(app);
  add_completion_command(app);
  add_about_commands(app);
  if (words.size() > 1 && words[1] == complete_word) {
    print_completions(app, {words.begin() + 2, words.end()});
    return 0;
  }
  return parse_and_run(app, words);
}

}  // namespace

}  // namespace keelson::cli

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // A file size limit is then an error like any full disk.
  keelson::cli::raise_open_file_limit();
  spdlog::set_default_logger(spdlog::stderr_color_mt("keelson"));
  return keelson::cli::run(std::vector<const char*>(argv, argv + argc));
}
