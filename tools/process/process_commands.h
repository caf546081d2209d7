// tools/process/process_commands.h: `keelson logs` and `keelson exec`, once their flags are parsed.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "api/client/connection.h"

namespace keelson::cli {

// Which Process, on which server.
struct ProcessTarget {
  client::Target server;
  std::string name;  // "web", or "process/web" as `keelson get` prints it.

  [[nodiscard]] std::string path(const client::Connection& connection,
                                 std::string_view subresource) const;
};

struct LogsOptions {
  ProcessTarget process;
  bool follow = false;
  std::optional<int64_t> tail_lines;
  std::string sidecar;
};

struct ExecOptions {
  ProcessTarget process;
  bool input = false;
  bool terminal = false;
  std::vector<std::string> command;
};

// Each returns the exit code.
[[nodiscard]] Result<int> print_logs(const LogsOptions& options);
[[nodiscard]] Result<int> exec_in_process(const ExecOptions& options);

}  // namespace keelson::cli
