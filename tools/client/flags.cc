#include "tools/client/flags.h"

#include <absl/strings/str_join.h>
#include <absl/time/time.h>

#include <CLI/CLI.hpp>
#include <optional>

#include "tools/cli/commands.h"

namespace keelson::cli {
namespace {

std::optional<std::chrono::seconds> parse_seconds(std::string text) {
  constexpr int hours_a_day = 24;
  const absl::Duration longest = absl::Hours(hours_a_day * 365 * 100);
  const bool days = text.ends_with('d');
  if (days) text.back() = 'h';
  absl::Duration length;
  if (!absl::ParseDuration(text, &length) && !absl::ParseDuration(text + "s", &length)) {
    return std::nullopt;
  }
  if (days) length *= hours_a_day;
  if (length < absl::ZeroDuration() || length > longest) return std::nullopt;
  return absl::ToChronoSeconds(absl::Ceil(length, absl::Seconds(1)));
}

CLI::Option* limit_to(const std::vector<std::string>& choices, CLI::Option* flag) {
  return flag->type_name(absl::StrJoin(choices, "|"))
      ->check(CLI::IsMember(choices).description(""));
}

}  // namespace

void add_target_flags(CLI::App& command, client::Target& target) {
  CLI::Option* data_dir =
      command
          .add_option("--data-dir", target.data_dir,
                      "The directory of a server on this machine (or $KEELSON_DATA_DIR)")
          ->check(not_empty)
          ->type_name("DIR");
  command
      .add_option("--kubeconfig", target.kubeconfig,
                  "The kubeconfig of any server (or $KUBECONFIG)")
      ->check(not_empty)
      ->type_name("FILE")
      ->excludes(data_dir);
  command
      .add_option("--context", target.context,
                  "A context of the kubeconfig, if not its current one")
      ->check(not_empty)
      ->type_name("NAME");
}

void add_namespace_flag(CLI::App& command, client::Target& target) {
  command.add_option("-n,--namespace", target.ns, "The namespace, if not the default one")
      ->type_name("NAME");
}

CLI::Option* add_word_flag(CLI::App& command, const std::string& name, std::string& value,
                           const std::vector<std::string>& choices, const std::string& help) {
  return limit_to(choices, command.add_option(name, value, help))->capture_default_str();
}

void add_output_flag(CLI::App& command, std::string& output,
                     std::vector<std::string> more_formats) {
  more_formats.insert(more_formats.begin(), {"text", "json", "yaml"});
  const auto take = [&output](const std::string& format) {
    output = format == "text" ? "" : format;
  };
  limit_to(more_formats,
           command.add_option_function<std::string>("-o,--output", take, "The format"));
}

CLI::Option* add_duration_flag(CLI::App& command, const std::string& name,
                               std::chrono::seconds& value, const std::string& help) {
  const auto take = [name, &value](const std::string& text) {
    const auto length = parse_seconds(text);
    if (!length) throw CLI::ValidationError(name, "give a duration, such as 90s, 1h30m or 7d");
    value = *length;
  };
  return command.add_option_function<std::string>(name, take, help)
      ->type_name("DURATION")
      ->default_str(absl::FormatDuration(absl::FromChrono(value)));
}

}  // namespace keelson::cli
