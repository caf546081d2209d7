// tools/client/flags.h: the flags that several commands share.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "api/client/connection.h"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace keelson::cli {

// --data-dir, --kubeconfig and --context. `target` must outlive the parse.
void add_target_flags(CLI::App& command, client::Target& target);
// -n, --namespace.
void add_namespace_flag(CLI::App& command, client::Target& target);
// A flag that takes one of these words. What `value` holds now is the default.
CLI::Option* add_word_flag(CLI::App& command, const std::string& name, std::string& value,
                           const std::vector<std::string>& choices, const std::string& help);
// -o, --output: "json", "yaml" or one of `more_formats`. For text, `output` is left empty.
void add_output_flag(CLI::App& command, std::string& output,
                     std::vector<std::string> more_formats = {});
// Takes "90s", "1h30m", "7d" or a number of seconds. What `value` holds now is the default.
CLI::Option* add_duration_flag(CLI::App& command, const std::string& name,
                               std::chrono::seconds& value, const std::string& help);

}  // namespace keelson::cli
