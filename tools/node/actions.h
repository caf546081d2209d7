// tools/node/actions.h: what the `keelson node` commands do, once their flags are parsed.
#pragma once
#include <chrono>
#include <string>

#include "api/client/connection.h"

namespace keelson::cli {

struct NodeFlags {
  client::Target target;
  std::string name;
  std::string output;
  std::chrono::seconds ttl = std::chrono::days(1);
  std::chrono::seconds timeout = std::chrono::minutes(5);
  bool force = false;
};

[[nodiscard]] Result<int> run_node_token(const NodeFlags& flags);
[[nodiscard]] Result<int> run_node_list(const NodeFlags& flags);
[[nodiscard]] Result<int> run_node_cordon(const NodeFlags& flags);
[[nodiscard]] Result<int> run_node_uncordon(const NodeFlags& flags);
[[nodiscard]] Result<int> run_node_drain(const NodeFlags& flags);
[[nodiscard]] Result<int> run_node_out(const NodeFlags& flags);
[[nodiscard]] Result<int> run_node_remove(const NodeFlags& flags);

}  // namespace keelson::cli
