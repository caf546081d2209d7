// tools/etcd/flag_table.h: every flag of etcd 3.5 and 3.6, and what Keelson does with it.
#pragma once
#include <span>
#include <string>
#include <string_view>

namespace keelson::cli {

struct EtcdFlag {
  enum class Use {
    honoured,
    added,    // Keelson's own.
    ignored,  // It tunes something that Keelson does not have.
    refused,  // Unless it is given its default.
  };

  std::string_view name;
  Use use = Use::ignored;
  std::string_view fallback;  // A flag whose default is "true" or "false" is a switch.
  std::string_view help;      // For a refused flag, the reason.

  [[nodiscard]] bool is_switch() const { return fallback == "true" || fallback == "false"; }
};

[[nodiscard]] std::span<const EtcdFlag> etcd_flags();
// Null if it is unknown. etcd 3.6 dropped the prefix "experimental-", so either spelling is found.
[[nodiscard]] const EtcdFlag* find_etcd_flag(std::string_view name);
[[nodiscard]] std::string etcd_help();

}  // namespace keelson::cli
