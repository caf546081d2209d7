#include "tests/support/process/pids.h"

#include <absl/strings/str_split.h>

#include <algorithm>
#include <csignal>
#include <stdexcept>

#include "controllers/shim/posix.h"
#include "tests/support/check.h"

namespace keelson::test {

shim::Identity identity_of(int pid) { return shim::identify(pid).value(); }

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines = absl::StrSplit(text, '\n');
  lines.pop_back();  // Empty, or still being written.
  return lines;
}

std::vector<std::string> lines_in(const std::filesystem::path& file) {
  return lines_of(shim::read_path(file).value_or(""));
}

std::vector<shim::Identity> await_pids(const std::filesystem::path& file, size_t count) {
  if (!eventually([&] { return lines_in(file).size() >= count; })) {
    throw std::runtime_error("too few pids in " + file.native());
  }
  std::vector<shim::Identity> processes;
  for (const std::string& line : lines_in(file)) {
    processes.push_back(shim::identify(std::stoi(line)).value_or(shim::Identity{}));
  }
  return processes;
}

size_t count_alive(const std::vector<shim::Identity>& processes) {
  return static_cast<size_t>(std::ranges::count_if(processes, shim::is_alive));
}

void kill_and_wait(const shim::Identity& process) {
  shim::send_signal(process, SIGKILL);
  if (!eventually([&] { return !shim::is_alive(process); })) {
    throw std::runtime_error("a killed process did not die");
  }
}

}  // namespace keelson::test
