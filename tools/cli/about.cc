#include "tools/cli/about.h"

#include <absl/strings/str_replace.h>

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include "store/store.h"
#include "tools/client/flags.h"
#include "tools/client/output.h"

namespace keelson::cli {
namespace {

constexpr std::string_view manual_head = R"(.TH KEELSON 1 "" "keelson )" KEELSON_VERSION R"("
.SH NAME
keelson \- a durable key-value store and control plane that can go back in time
.SH SYNOPSIS
.B keelson
.I COMMAND
.RI [ FLAGS ]
.SH DESCRIPTION
.B keelson serve
keeps programs running as YAML files declare them, and serves an API that kubectl and Helm can use.
.B keelson etcd
stands in for one etcd.
The other commands talk to a running server, back it up, take it back in time, and rehearse that.
The manual is in
.IR share/doc/keelson ,
below the prefix where Keelson is installed.
.SH COMMANDS
)";

constexpr std::string_view manual_tail = R"(.SH ENVIRONMENT
.TP
.B KEELSON_DATA_DIR
The data directory, if no flag names a server.
.TP
.B KUBECONFIG
The kubeconfig, if there is no data directory either.
.TP
.B NO_COLOR
Turns colour off.
.SH EXIT STATUS
0 is success, 1 an error that is explained on standard error, and 64 a command line that cannot be
parsed.
A command that has other codes says so above.
)";

// Text that roff shows as it is, on a line that starts with `\&`.
std::string roff_text(const std::string& text) {
  return absl::StrReplaceAll(
      text, {{"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}, {"`", "\\(ga"}, {"\n", "\n\\&"}});
}

std::string manual_of_commands(const CLI::App& parent, const std::string& path) {
  std::string page;
  for (const CLI::App* command : parent.get_subcommands({})) {
    if (command->get_group().empty()) continue;  // Hidden.
    const std::string name = fmt::format("{} {}", path, command->get_name());
    page += fmt::format(".SS {}\n\\&{}.\n", name, roff_text(command->get_description()));
    for (const CLI::Option* option : command->get_options()) {
      if (option == command->get_help_ptr() || option->get_group().empty()) continue;
      const std::string& value = option->get_default_str();
      page += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n\\&{}{}\n",
                          roff_text(option->get_name(option->get_positional(), true)),
                          roff_text(option->get_expected_max() > 0 && !option->get_positional()
                                        ? option->get_type_name()
                                        : ""),
                          roff_text(option->get_description()),
                          value.empty() ? "" : roff_text(fmt::format(" (default: {})", value)));
    }
    if (const std::string footer = command->get_footer(); !footer.empty()) {
      page += fmt::format(".PP\n.nf\n\\&{}\n.fi\n", roff_text(footer));
    }
    page += manual_of_commands(*command, name);
  }
  return page;
}

std::string version_text() {
  return fmt::format("keelson {}\non-disk format {}", KEELSON_VERSION, format_version);
}

Result<int> print_all(std::string_view text) {
  print(text);
  return flush_output().map([] { return 0; });
}

}  // namespace

void add_about_commands(CLI::App& app) {
  app.set_version_flag("--version", version_text(), "Print the version");
  CLI::App& version = *app.add_subcommand("version", "Print the version and the on-disk format")
                           ->footer("Example:\n  keelson version -o json");
  const auto output = std::make_shared<std::string>();
  add_output_flag(version, *output);
  on_run(version, [output] {
    if (output->empty()) return print_all(version_text() + "\n");
    return print_all(
        to_document({{"version", KEELSON_VERSION}, {"format", format_version}}, *output));
  });

  CLI::App& manual = *app.add_subcommand("manual", "Print the man page")
                          ->footer("Example:\n  keelson manual | man -l -");
  on_run(manual, [&app] {
    return print_all(
        fmt::format("{}{}{}", manual_head, manual_of_commands(app, "keelson"), manual_tail));
  });
}

}  // namespace keelson::cli
