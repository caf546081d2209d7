// The flags of `keelson node`.
#include "tools/cli/commands.h"

#include <CLI/CLI.hpp>
#include <cmath>
#include <memory>

#include "controllers/node/messages.h"
#include "tools/client/flags.h"
#include "tools/client/output.h"
#include "tools/node/actions.h"
#include "tools/node/flags.h"

namespace keelson::cli {

void add_fact_flags(CLI::App& command, node::Facts& facts) {
  command
      .add_option("--address", facts.address,
                  "The IP address at which others reach this machine's programs")
      ->type_name("IP");
  const auto set_labels = [&facts](const std::vector<std::string>& labels) {
    for (const std::string& label : labels) {
      const size_t equals = label.find('=');
      if (equals == std::string::npos)
        throw CLI::ValidationError("--label", "takes KEY=VALUE, not " + label);
      facts.labels[label.substr(0, equals)] = label.substr(equals + 1);
    }
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--label", set_labels, "A label for this machine's Node; may be repeated")
      ->type_name("KEY=VALUE")
      ->delimiter(',');
  constexpr double millis_in_core = 1000;
  constexpr double most_cores = 1e6;
  command
      .add_option_function<double>(
          "--cpu",
          [&facts](double cores) {
            facts.capacity.cpu_millis = std::llround(cores * millis_in_core);
          },
          "Cores on offer to Processes; by default, all")
      ->check(CLI::Range(1 / millis_in_core, most_cores).description(""))
      ->type_name("CORES");
  command
      .add_option("--memory", facts.capacity.memory_bytes,
                  "Memory on offer to Processes; by default, all")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
      ->type_name("SIZE");
}

void add_node_commands(CLI::App& app) {
  const auto flags = std::make_shared<NodeFlags>();
  CLI::App& node =
      *app.add_subcommand("node", "Add machines, list them, and take them out of service")
           ->require_subcommand(1)
           ->footer("Example:\n  keelson node list --data-dir D");
  const auto add = [&](const std::string& verb, const std::string& summary,
                       Result<int> (*run)(const NodeFlags&),
                       const std::string& more = "") -> CLI::App& {
    CLI::App& command = *node.add_subcommand(verb, summary);
    const bool takes_name = run != run_node_list;
    if (takes_name)
      command.add_option("NAME", flags->name, "The node")->required()->check(not_empty);
    command.footer(fmt::format("{}{}Example:\n  keelson node {}{} --data-dir D", more,
                               more.empty() ? "" : "\n\n", verb, takes_name ? " worker-1" : ""));
    add_target_flags(command, flags->target);
    add_output_flag(command, flags->output);
    on_run(command, [flags, run]() -> Result<int> {
      KEELSON_LET(code, run(*flags));
      KEELSON_TRY(flush_output());
      return code;
    });
    return command;
  };

  CLI::App& token = add("token", "Print a token with which one machine can join under this name",
                        run_node_token, "Give it to `keelson agent` on that machine.");
  add_duration_flag(token, "--ttl", flags->ttl, "How long it can be used");
  add("list", "Show the nodes, and how full they are", run_node_list);
  add("cordon", "Place nothing new on a node", run_node_cordon);
  add("uncordon", "Put a node back in service, after cordon, drain or out", run_node_uncordon);
  add_duration_flag(add("drain", "Cordon a node, and move its Processes elsewhere", run_node_drain,
                        "Exits with 1, and names them, if some Processes cannot move."),
                    "--timeout", flags->timeout, "How long to wait; 0 does not wait");
  add("out", "Declare that nothing runs on a silent node any more", run_node_out,
      "Keelson takes your word for it. Switch the machine off first, or a program may run twice.")
      .add_flag("--force", flags->force, "Even if the node still counts as Ready");
  add_duration_flag(
      add("remove", "Drain a node, revoke its credential, and delete it", run_node_remove,
          "For a machine that is gone for good, run `keelson node out` first."),
      "--timeout", flags->timeout, "How long to wait");
}

}  // namespace keelson::cli
