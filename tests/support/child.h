// tests/support/child.h: runs real programs, and leaves none behind.
#pragma once
#include <chrono>
#include <csignal>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/scratch.h"

namespace keelson::test {

struct Command {
  std::vector<std::string> words;                  // No shell. The first is looked up in PATH.
  std::map<std::string, std::string> environment;  // Added to the test's own.
  std::string input;
  std::filesystem::path directory;
};

// A running program, in a process group of its own. Destroying it kills the group.
class Child {
 public:
  explicit Child(const Command& command);
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  [[nodiscard]] int pid() const { return pid_; }
  // What it has printed so far.
  [[nodiscard]] std::string out() const;
  [[nodiscard]] std::string err() const;
  // Waits for `text` on either output. False if the program ends, or time runs out, without it.
  [[nodiscard]] bool prints(std::string_view text,
                            std::chrono::milliseconds limit = std::chrono::seconds(60));

  [[nodiscard]] bool running();
  // The exit code, or 128 plus the signal. Throws if time runs out.
  int wait(std::chrono::milliseconds limit = std::chrono::seconds(120));
  // Signals the program alone, and waits for it.
  int stop(int signal = SIGTERM);

 private:
  bool ended_within(std::chrono::milliseconds limit);

  ScratchDir outputs_;
  int pid_ = -1;
  int pidfd_ = -1;
  std::optional<int> exit_code_;
};

struct Finished {
  int code = 0;
  std::string out;
  std::string err;
};

[[nodiscard]] Finished run(const Command& command);
// Returns standard output. Throws, with what was printed, unless the program exits with 0.
std::string run_ok(const Command& command);

}  // namespace keelson::test
