// tools/drill/lab/lab.h: a scratch directory and real processes, none of which outlives its owner.
//
// Each child runs under a keeper, and the directory belongs to a janitor. Both are this very
// program, started again with `helper_word`, in process groups of their own. They act when a pipe
// from the owner closes, so they clean up after kill -9 just as after an orderly end.
#pragma once
#include <cstdint>

#include "tools/drill/lab/child.h"

namespace keelson::drill {

// A program that opens a lab must pass a command line that starts with this to `run_helper`
// (tools/drill/command/program.h).
inline constexpr std::string_view helper_word = "drill-helper";

// Callable from any thread. Destroying it waits until its processes and directory are gone.
class Lab {
 public:
  // Makes a private directory under $TMPDIR, and removes those that a dead machine left there.
  [[nodiscard]] static Result<std::unique_ptr<Lab>> open();
  virtual ~Lab() = default;

  [[nodiscard]] virtual const Path& path() const = 0;
  [[nodiscard]] virtual const Path& program() const = 0;  // This one.
  [[nodiscard]] virtual Result<std::shared_ptr<Child>> start(Command command) = 0;
  // A loopback port that the kernel gives to nobody else while the lab lives. A listener needs
  // SO_REUSEADDR, as nearly all have.
  [[nodiscard]] virtual Result<std::uint16_t> reserve_port() = 0;
  // Kills every child's tree, and refuses to start more.
  virtual void abort() = 0;
  // The directory stays, for a person to look at. The processes do not.
  virtual void keep() = 0;
};

}  // namespace keelson::drill
