// tools/drill/engine/run.h: runs a drill, round after round, and reports what it found.
#pragma once
#include "tools/drill/engine/script.h"
#include "tools/drill/report/terminal.h"

namespace keelson::drill {

struct RunOptions {
  std::uint64_t seed = 1;  // Of the first round. Each later one takes the next number.
  // Rounds go on until both of these have been reached, or one round fails.
  int rounds = 1;
  Duration duration{};
  bool keep_failed = false;  // Leaves a failed round's directory, and says where.
  std::string rerun;         // See Report.
  const Terminal* terminal = nullptr;
  std::stop_token stop;  // The round under way then fails.
};

// Check the script with `check_objects` first. When this returns, every process has ended.
[[nodiscard]] Report run_drill(const Script& script, const Registry& registry,
                               const RunOptions& options);

}  // namespace keelson::drill
