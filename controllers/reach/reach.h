// controllers/reach/reach.h: runs a command beside a Process, and reads its CPU time, on whichever
// machine it runs.
#pragma once
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "controllers/runtime/object.h"
#include "store/result.h"

namespace keelson::process {
class Machine;
}

namespace keelson::reach {

// One Process, and where it runs.
struct Place {
  controllers::Key key;
  std::string uid;   // A run that belongs to another Process of the same name does not count.
  std::string node;  // Empty: this machine.
};

// It gets the Process's user, environment, limits and directory, and no input. To add variables,
// start the words with "env", "NAME=value".
struct Command {
  std::vector<std::string> words;
  // Its whole tree is killed when this has passed, or when `stop` is requested.
  std::chrono::milliseconds timeout = std::chrono::minutes(1);
  std::stop_token stop = {};
};

inline constexpr std::size_t max_kept_output_bytes = std::size_t{64} * 1024;

struct Outcome {
  int exit_code = 0;  // 128 + N after signal N.
  // The last `max_kept_output_bytes` of each.
  std::string output;
  std::string errors;
  bool truncated = false;  // More was printed than is kept.
};

// Two samples can be compared only if they have the same `run`.
struct CpuSample {
  std::string run;
  // By the whole tree since the run began, with the children that have ended.
  std::chrono::microseconds used{};
  std::chrono::microseconds at{};  // On that machine's monotonic clock.
};

// Callable from any thread. Calls wait, so make them in `measure` or `actuate`.
class Reach {
 public:
  virtual ~Reach() = default;

  // Any exit code is a success here. `unavailable`: the Process is not running, or it or its node
  // went away meanwhile. `invalid_argument`: the command did not start. Also `timeout`,
  // `cancelled`.
  [[nodiscard]] virtual Result<Outcome> run(const Place& place, const Command& command) = 0;
  // One result for each place, in order. Each node is asked once, and has a few seconds to answer.
  [[nodiscard]] virtual std::vector<Result<CpuSample>> cpu(const std::vector<Place>& places) = 0;
};

// Looks on this machine, whatever node a place names.
[[nodiscard]] std::shared_ptr<Reach> make_local_reach(
    std::shared_ptr<const process::Machine> machine);

}  // namespace keelson::reach
