// `keelson agent`: the flags and signals around an Agent.
#include "tools/cli/commands.h"

#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <memory>
#include <thread>

#include "controllers/agent/agent.h"
#include "controllers/shim/posix.h"
#include "tools/daemon/daemon.h"
#include "tools/node/flags.h"
#include "tools/service/flags.h"

namespace keelson::cli {
namespace {

struct AgentFlags {
  agent::AgentOptions agent;
  std::string token_file;
  std::string log_level = "info";
};

// A machine may well start before its server does. A signal ends the wait, and loses nothing.
Result<> enrol_patiently(const agent::AgentOptions& options) {
  constexpr std::chrono::seconds pause{1};
  for (std::string said;; std::this_thread::sleep_for(pause)) {
    Result<> enrolled = agent::Agent::enrol(options);
    if (enrolled || enrolled.error().code != Code::unavailable) return enrolled;
    if (said == enrolled.error().message) continue;
    said = enrolled.error().message;
    spdlog::warn(
        "{}. Will keep trying; check --server, and that the server's --listen or "
        "--tls-name covers that address",
        said);
  }
}

Result<int> run_agent(AgentFlags flags) {
  KEELSON_TRY(set_log_level(flags.log_level));
  if (!flags.token_file.empty()) {
    const auto token = shim::read_path(flags.token_file);
    if (!token) return fail(Code::io, "cannot read {}: {}", flags.token_file, shim::errno_text());
    flags.agent.token = *token;
  }
  KEELSON_TRY(enrol_patiently(flags.agent));
  const StopSignals signals;
  KEELSON_LET(agent, agent::Agent::open(flags.agent));
  fmt::print(stderr, "ready: running node {} in {}\n", agent->node_name(),
             flags.agent.data_dir.string());
  signals.serve_until_stopped();
  spdlog::info(
      "stopping; processes keep running, but those that can move only until the lease ends");
  return 0;
}

}  // namespace

void add_agent_command(CLI::App& app) {
  const auto flags = std::make_shared<AgentFlags>();
  agent::AgentOptions& options = flags->agent;
  CLI::App& command = *app.add_subcommand("agent", "Make this machine a node of a server");
  command.footer(
      "Example:\n"
      "  keelson node token worker-1 --data-dir /var/lib/keelson > token   # on the server\n"
      "  keelson agent --data-dir /var/lib/keelson-agent --server 10.0.0.1:7443 --token-file "
      "token");
  command
      .add_option("--data-dir", options.data_dir,
                  "Holds the credential, logs and volumes; made if missing")
      ->type_name("DIR")
      ->envname("KEELSON_DATA_DIR")
      ->required();
  command.add_option("--server", options.servers, "The server; repeat it for each instance")
      ->type_name("HOST:PORT")
      ->delimiter(',')
      ->envname("KEELSON_SERVER")
      ->required();
  CLI::Option* token =
      command.add_option("--token", options.token, "From `keelson node token`; needed only once")
          ->type_name("TOKEN")
          ->envname("KEELSON_JOIN_TOKEN");
  command.add_option("--token-file", flags->token_file, "Read the token from this file")
      ->type_name("FILE")
      ->excludes(token);
  add_fact_flags(command, options.facts);
  add_service_flags(command, options.services);
  command.add_option("--log-level", flags->log_level, "debug, info, warn or error")
      ->type_name("LEVEL")
      ->capture_default_str();
  on_run(command, [flags] { return run_agent(*flags); });
}

}  // namespace keelson::cli
