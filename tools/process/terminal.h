// tools/process/terminal.h: the user's own terminal, on standard input.
#pragma once
#include <termios.h>

#include <optional>

namespace keelson::cli {

struct TerminalSize {
  int columns = 80;
  int rows = 24;
};

// The usual size if there is no terminal.
[[nodiscard]] TerminalSize terminal_size();

// While it lives, keys reach the program as they are typed, Ctrl-C included. Without a terminal it
// does nothing.
class RawTerminal {
 public:
  RawTerminal();
  ~RawTerminal();
  RawTerminal(const RawTerminal&) = delete;
  RawTerminal& operator=(const RawTerminal&) = delete;

 private:
  std::optional<termios> saved_;
};

}  // namespace keelson::cli
