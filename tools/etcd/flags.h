// tools/etcd/flags.h: reads etcd's command line, its ETCD_* variables and its configuration file.
//
// Every flag is honoured, accepted because it means nothing to one node, or refused by name.
#pragma once
#include <map>
#include <string>
#include <vector>

#include "store/result.h"

namespace keelson::cli {

struct EtcdFlags {
  // Every flag, with its default if it was not given. A switch is "true" or "false".
  std::map<std::string, std::string, std::less<>> values;
  std::vector<std::string> warnings;

  [[nodiscard]] const std::string& operator[](std::string_view name) const;
  [[nodiscard]] bool is_on(std::string_view name) const { return (*this)[name] == "true"; }
  // The comma-separated items of a value.
  [[nodiscard]] std::vector<std::string> list(std::string_view name) const;
};

// `environment` holds NAME=VALUE strings.
[[nodiscard]] Result<EtcdFlags> read_etcd_flags(const std::vector<std::string>& arguments,
                                                const std::vector<std::string>& environment);

}  // namespace keelson::cli
