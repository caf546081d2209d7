#include "tools/etcd/flags.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "api/yaml/yaml.h"
#include "store/files.h"
#include "tools/etcd/flag_table.h"

namespace keelson::cli {
namespace {

using Given = std::map<const EtcdFlag*, std::string>;
using Warnings = std::vector<std::string>;

// Go's syntax: one dash or two, and a value after '=' or, except for a switch, in the next word.
Result<Given> read_arguments(const std::vector<std::string>& arguments) {
  Given given;
  for (auto word = arguments.begin(); word != arguments.end(); ++word) {
    if (*word == "--" && word + 1 == arguments.end()) break;
    if (!word->starts_with('-')) {
      return fail(Code::invalid_argument,
                  "{:?} is not a flag; a switch takes its value after '=', as in --pre-vote=false",
                  *word);
    }
    const std::string text = word->substr(word->starts_with("--") ? 2 : 1);
    const size_t equals = text.find('=');
    const std::string name = text.substr(0, equals);
    const EtcdFlag* flag = find_etcd_flag(name == "h" ? "help" : name);
    if (flag == nullptr) {
      return fail(Code::invalid_argument, "there is no flag --{}; see `keelson etcd --help`", name);
    }
    if (equals != std::string::npos) {
      given[flag] = text.substr(equals + 1);
    } else if (flag->is_switch()) {
      given[flag] = "true";
    } else if (++word != arguments.end()) {
      given[flag] = *word;
    } else {
      return fail(Code::invalid_argument, "--{} needs a value", name);
    }
  }
  return given;
}

Result<> read_variables(const std::vector<std::string>& environment, Given& given,
                        Warnings& warnings) {
  constexpr std::string_view prefix = "ETCD_";
  Given from_variables;
  for (const std::string& each : environment) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(each, absl::MaxSplits('=', 1));
    const auto& [variable, value] = parts;
    if (!variable.starts_with(prefix) || value.empty()) continue;
    const EtcdFlag* flag = find_etcd_flag(
        absl::StrReplaceAll(absl::AsciiStrToLower(variable.substr(prefix.size())), {{"_", "-"}}));
    // Install scripts and images commonly set ETCD_VERSION for themselves.
    if (flag == nullptr || flag->name == "version") {
      warnings.push_back(fmt::format("ignoring the unknown variable {:?}", variable));
    } else if (given.contains(flag)) {
      return fail(Code::invalid_argument, "both {} and --{} are set; remove one of them", variable,
                  flag->name);
    } else {
      from_variables[flag] = value;
    }
  }
  given.merge(from_variables);
  return {};
}

std::string text_of(const yaml::Json& scalar) {
  return scalar.is_string() ? scalar.get<std::string>() : scalar.dump();
}

Result<std::string> flag_value(const EtcdFlag& flag, const yaml::Json& value) {
  // The file gives this duration as Go stores it.
  if (flag.name == "watch-progress-notify-interval" && value.is_number()) {
    return value.dump() + "ns";
  }
  if (flag.name == "proxy" && value == false) return "off";
  std::vector<std::string> items;
  // Iterating over a scalar visits the scalar itself.
  for (const yaml::Json& item : value) {
    if (value.is_object() || item.is_structured()) {
      return fail(Code::invalid_argument, "{} must be a value or a list of values", flag.name);
    }
    items.push_back(text_of(item));
  }
  return fmt::to_string(fmt::join(items, ","));
}

Result<> read_section(const yaml::Json& section, const std::string& prefix, Given& given,
                      Warnings& warnings) {
  for (const auto& [key, value] : section.items()) {
    if (value.is_null() || key == "peer-transport-security") continue;
    if (key == "client-transport-security" || key == "socket-options") {
      if (!value.is_object()) return fail(Code::invalid_argument, "{} must be a mapping", key);
      KEELSON_TRY(read_section(value, key == "socket-options" ? "socket-" : "", given, warnings));
      continue;
    }
    const bool restricts_clients = key == "allowed-hostname" || key == "allowed-cn";
    const EtcdFlag* flag =
        find_etcd_flag(restricts_clients ? "client-cert-allowed-hostname" : prefix + key);
    if (flag == nullptr) {
      warnings.push_back(fmt::format("ignoring the unknown setting {:?}", key));
      continue;
    }
    KEELSON_LET(text, flag_value(*flag, value));
    if (!text.empty()) given[flag] = std::move(text);
  }
  return {};
}

Result<Given> read_settings(const std::string& path, Warnings& warnings) {
  KEELSON_LET(text, Files().read(path));
  KEELSON_LET(documents, yaml::parse(text));
  Given given;
  if (documents.empty()) return given;
  if (documents.size() > 1 || !documents[0].value.is_object()) {
    return fail(Code::invalid_argument, "it must be one mapping from flags' names to values");
  }
  KEELSON_TRY(read_section(documents[0].value, "", given, warnings));
  return given;
}

// As in etcd, the file replaces every other source of etcd's flags.
Result<> apply_config_file(const std::string& path, Given& given, Warnings& warnings) {
  Result<Given> settings = read_settings(path, warnings);
  if (!settings) return fail(settings.error().code, "{}: {}", path, settings.error().message);
  for (const auto& [flag, value] : given) {
    if (flag->use == EtcdFlag::Use::added || flag->name == "help" || flag->name == "version") {
      (*settings)[flag] = value;
    } else if (flag->name != "config-file") {
      warnings.push_back(fmt::format("ignoring --{}, since --config-file is given", flag->name));
    }
  }
  given = std::move(*settings);
  return {};
}

Result<std::string> checked_value(const EtcdFlag& flag, std::string value) {
  if (flag.is_switch()) {
    bool is_on = false;
    if (!absl::SimpleAtob(value, &is_on)) {
      return fail(Code::invalid_argument, "--{} is {:?}; use true or false", flag.name, value);
    }
    value = is_on ? "true" : "false";
  }
  if (value.empty()) value = flag.fallback;
  if (flag.use == EtcdFlag::Use::refused && value != flag.fallback) {
    return fail(Code::unsupported, "--{} is not supported: {}", flag.name, flag.help);
  }
  return value;
}

}  // namespace

const std::string& EtcdFlags::operator[](std::string_view name) const {
  const auto found = values.find(name);
  invariant(found != values.end(), "only flags in the table are asked for");
  return found->second;
}

std::vector<std::string> EtcdFlags::list(std::string_view name) const {
  std::vector<std::string> items = absl::StrSplit((*this)[name], ',', absl::SkipWhitespace());
  for (std::string& item : items) absl::StripAsciiWhitespace(&item);
  return items;
}

Result<EtcdFlags> read_etcd_flags(const std::vector<std::string>& arguments,
                                  const std::vector<std::string>& environment) {
  EtcdFlags flags;
  KEELSON_LET(given, read_arguments(arguments));
  KEELSON_TRY(read_variables(environment, given, flags.warnings));
  if (const std::string path = given[find_etcd_flag("config-file")]; !path.empty()) {
    KEELSON_TRY(apply_config_file(path, given, flags.warnings));
  }
  for (const EtcdFlag& flag : etcd_flags()) {
    const auto found = given.find(&flag);
    KEELSON_LET(value, checked_value(flag, found == given.end() ? std::string(flag.fallback)
                                                                : found->second));
    flags.values.emplace(flag.name, std::move(value));
  }
  return flags;
}

}  // namespace keelson::cli
