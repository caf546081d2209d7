// tools/drill/lab/child.h: a real program in a lab, with everything that it goes on to start.
#pragma once
#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "controllers/shim/proc.h"
#include "store/files.h"

namespace keelson::drill {

using Duration = std::chrono::microseconds;
using Words = std::vector<std::string>;

struct Command {
  Words words;  // No shell. The first is looked up in PATH.
  // With PATH, HOME and TMPDIR, these are all that it gets: no variable of the caller's can lead it
  // to a server outside the lab.
  std::map<std::string, std::string> environment;
  Path directory;  // Empty: the lab's.
  Path log;        // Both outputs are appended to it. Empty: a new file in the lab.
};

// Callable from any thread. Destroying it kills the program and all below it, orphans included.
class Child {
 public:
  virtual ~Child() = default;

  [[nodiscard]] virtual int pid() const = 0;
  // The exit code, or 128 plus the signal. Nothing if it still runs after `patience`.
  [[nodiscard]] virtual std::optional<int> wait(Duration patience) = 0;
  [[nodiscard]] bool running() { return !wait({}); }
  virtual void signal(int number) = 0;  // The program alone.
  // The living processes that stem from it, itself included, even after it has ended.
  [[nodiscard]] virtual std::vector<shim::Identity> tree() const = 0;
  virtual void kill_tree() = 0;  // Returns once they are gone.
  // What has been written to its log since it started; of more than 1 MiB, the end.
  [[nodiscard]] virtual std::string output() const = 0;
};

// The arguments of a living process, joined by spaces.
[[nodiscard]] std::string command_line_of(int pid);

}  // namespace keelson::drill
