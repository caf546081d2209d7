// tools/daemon/daemon.h: what every long-running command does with its process.
#pragma once
#include <csignal>

#include "store/result.h"

namespace keelson::cli {

// Holds back SIGINT and SIGTERM. Make it before any thread starts, so that all inherit the mask.
class StopSignals {
 public:
  StopSignals();
  // Tells systemd, if it started us, that we are ready; waits for a signal; tells it that we are
  // stopping. A second signal then ends the process at once.
  void serve_until_stopped() const;

 private:
  sigset_t signals_{};
};

// Takes debug, info, warn, error, panic or fatal.
[[nodiscard]] Result<> set_log_level(std::string_view level);

// Each connection takes a descriptor, and the usual soft limit is only 1024.
void raise_open_file_limit();

}  // namespace keelson::cli
