// controllers/process/run.h: what a machine knows of one Process's latest run.
#pragma once
#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "controllers/process/kind.h"
#include "controllers/shim/protocol.h"

namespace keelson::process {

// What the controller knew when it started a run. The shim keeps it in the run's record, so it is
// never older than the run, as a restored status can be.
struct Notes {
  std::string uid;
  std::string spec_hash;
  int restarts = 0;
  int quick_restarts = 0;  // In a row, each after a short run.
  std::vector<Port> ports;
  std::chrono::seconds grace{0};  // For stopping it when its Process is no longer known.
  std::optional<Exit> previous_exit;
  int64_t token = 0;

  void fields(Fields& field);
};

struct Run {
  shim::State state;
  Notes notes;

  [[nodiscard]] bool is_finished() const { return state.phase == shim::Phase::finished; }
  // The pid of its main program, or zero if that is not running.
  [[nodiscard]] int pid() const;
  // Nothing while the main program has yet to end.
  [[nodiscard]] std::optional<Exit> exit() const;
};

// One look at a Process's directory.
struct Sighting {
  bool has_directory = false;
  bool supervised = false;  // A shim is in charge.
  std::optional<Run> run;
  // The rest is measured only when no shim is in charge.
  size_t survivors = 0;
  bool rebooted = false;  // Since the run started.

  [[nodiscard]] bool may_be_alive() const { return supervised || is_abandoned(); }
  // A shim died, and left its record open or its programs running.
  [[nodiscard]] bool is_abandoned() const {
    return !supervised && (survivors > 0 || (run && !run->is_finished()));
  }
};

[[nodiscard]] inline Time from_unix_millis(int64_t millis) {
  return Time(std::chrono::milliseconds(millis));
}

}  // namespace keelson::process
