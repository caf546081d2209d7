// The command lines of drills: `keelson drill`, an embedder's program, and the helpers of both.
#include "tools/drill/command/commands.h"

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>

#include "tools/cli/commands.h"
#include "tools/client/flags.h"
#include "tools/client/output.h"
#include "tools/drill/command/program.h"
#include "tools/drill/lab/attendants.h"
#include "tools/drill/rehearse/command.h"
#include "tools/drill/replay/command.h"
#include "tools/drill/steps/instruments.h"
#include "tools/drill/steps/public_files.h"
#include "tools/drill/steps/steps.h"
#include "tools/serve/serve.h"

namespace keelson::drill {
namespace {

// Most runs of `keelson` have no use for a registry, so it is made only when a drill needs it.
using MakeRegistry = std::function<Registry()>;

Registry keelsons_registry() {
  Registry registry = standard_registry();
  registry.is_keelson = true;
  return registry;
}

void add_length_flags(CLI::App& run, RunFlags& flags) {
  run.add_option("--rounds", flags.rounds, "Run it this often, each time with the next seed")
      ->check(CLI::Range(1, 1'000'000).description(""))
      ->capture_default_str();
  cli::add_duration_flag(run, "--duration", flags.duration, "Start new rounds for this long");
  run.add_option("--seed", flags.seed, "Of the first round; otherwise a random one")
      ->check(CLI::Range(std::int64_t{0}, std::int64_t{1} << 52).description(""));
  run.add_option("--set", flags.parameters, "Give a parameter of the drill; may be repeated")
      ->allow_extra_args(false)
      ->type_name("NAME=VALUE");
}

void add_report_flags(CLI::App& run, RunFlags& flags) {
  cli::add_output_flag(run, flags.output);
  run.add_option("--json", flags.json_file, "Also write a report in JSON")->type_name("FILE");
  run.add_option("--junit", flags.junit_file, "Also write a report in JUnit's XML")
      ->type_name("FILE");
  run.add_option("--html", flags.html_file, "Also write a page with timelines")->type_name("FILE");
  run.add_flag("--keep", flags.keep, "Keep the logs and data of a round that fails");
}

void add_run_command(CLI::App& parent, const std::string& command, const MakeRegistry& registry) {
  const auto flags = std::make_shared<RunFlags>();
  CLI::App& run = *parent.add_subcommand("run", "Run drills, each in a scratch directory");
  run.footer(
      fmt::format("Examples:\n  {0} run restore\n  {0} run restore --target etcd\n"
                  "  {0} run mixed --duration 30m --html report.html\n  {0} run my-drill.yaml\n\n"
                  "Exits with 0 only if every invariant held.",
                  command));
  run.add_option("drill", flags->drills, "A built-in drill's name, or a YAML file")->required();
  add_length_flags(run, *flags);
  cli::add_word_flag(run, "--target", flags->target, {"keelson", "etcd"}, "The store to drill");
  run.add_option("--etcd", flags->etcd, "The etcd binary, if it is not in PATH")->type_name("FILE");
  run.add_flag("--check", flags->check_only, "Only look for mistakes in the drill");
  run.add_flag("--run-controllers", flags->run_controllers,
               "Let controllers act on a real backup, and so run its commands on this machine");
  add_report_flags(run, *flags);
  cli::on_run(run, [=] { return run_drills(*flags, registry(), command); });
}

void add_drill_subcommands(CLI::App& parent, const std::string& command,
                           const MakeRegistry& registry) {
  parent.require_subcommand(1);
  const auto output = std::make_shared<std::string>();
  CLI::App& list = *parent.add_subcommand("list", "List the built-in drills, and what each proves");
  list.footer(fmt::format("Example:\n  {} list", command));
  cli::add_output_flag(list, *output);
  cli::on_run(list, [=] { return list_drills(*output, registry()); });

  const auto name = std::make_shared<std::string>();
  CLI::App& show = *parent.add_subcommand("show", "Print a built-in drill, to start your own from");
  show.footer(fmt::format("Example:\n  {} show restore > mine.yaml", command));
  show.add_option("name", *name, "As in the list")->required();
  cli::on_run(show, [=]() -> Result<int> {
    const Registry known = registry();
    const auto found = known.drills.find(*name);
    if (found == known.drills.end()) {
      return fail(Code::not_found, "there is no drill \"{}\"; see `{} list`", *name, command);
    }
    cli::print(found->second);
    return cli::flush_output().map([] { return 0; });
  });
  add_run_command(parent, command, registry);
}

// Keelson's own commands, with a `serve` that has the drill's instruments and controllers.
int run_keelson_helper(const std::vector<const char*>& words, const Registry& registry) {
  if (words.size() > 1 && std::string_view(words[1]) == "etcd") {
    return cli::exit_code_of(cli::run_etcd({words.begin() + 2, words.end()}));
  }
  CLI::App app("Keelson, as a drill runs it", "keelson");
  cli::make_serve_command(*app.add_subcommand("serve"), [&](PlaneOptions& options) {
    const char* directory = std::getenv(instruments_variable);
    const Result<> fitted =
        fit_instruments(directory == nullptr ? "." : directory, registry, options);
    if (!fitted) throw CLI::RuntimeError(cli::exit_code_of(fail(fitted.error())));
  });
  cli::add_agent_command(app);
  cli::add_node_commands(app);
  cli::add_edge_commands(app);
  cli::add_client_commands(app);
  cli::add_process_commands(app);
  cli::add_recovery_commands(app);
  return cli::parse_and_run(app, words);
}

}  // namespace

Registry standard_registry() {
  Registry registry;
  for (const auto add : {add_actor_kinds, add_flow_steps, add_object_steps, add_fault_steps,
                         add_past_steps, add_moment_step, add_facts, add_features}) {
    add(registry);
  }
  return registry;
}

bool is_helper(int argc, const char* const* argv) { return argc > 2 && argv[1] == helper_word; }

int run_helper(int argc, const char* const* argv, const Registry& registry) {
  const std::string name = argv[2];
  const Words arguments(argv + 3, argv + argc);
  const bool has_one = arguments.size() == 1;
  if (name == keeper_name) return run_keeper(arguments);
  if (name == janitor_name && has_one) return run_janitor(arguments[0], remove_public_files_of_lab);
  spdlog::set_default_logger(spdlog::stderr_color_mt("drill"));
  if (name == "keelson") return run_keelson_helper({argv + 2, argv + argc}, registry);
  if (name == moments_helper && has_one) {
    return cli::exit_code_of(play_every_moment(registry, arguments[0]));
  }
  const auto workload = registry.workloads.find(name);
  if (workload != registry.workloads.end()) return cli::exit_code_of(workload->second(arguments));
  return cli::exit_code_of(fail(Code::not_found, "there is no workload \"{}\"", name));
}

int run_program(int argc, const char* const* argv, const Registry& registry) {
  if (is_helper(argc, argv)) return run_helper(argc, argv, registry);
  CLI::App app("Failure drills", Path(argv[0]).filename());
  add_drill_subcommands(app, argv[0], [&] { return registry; });
  return cli::parse_and_run(app, {argv, argv + argc});
}

}  // namespace keelson::drill

namespace keelson::cli {

void add_drill_commands(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("drill", "Rehearse failures, in scratch directories");
  command.footer(
      "Examples:\n  keelson drill list\n  keelson drill run restore\n  keelson drill rehearse "
      "monday.db");
  drill::add_drill_subcommands(command, "keelson drill", drill::keelsons_registry);
  drill::add_rehearse_command(command);
  drill::add_replay_command(command);
}

std::optional<int> run_drill_helper(const std::vector<const char*>& words) {
  const int count = static_cast<int>(words.size());
  if (!drill::is_helper(count, words.data())) return std::nullopt;
  return drill::run_helper(count, words.data(), drill::keelsons_registry());
}

}  // namespace keelson::cli
