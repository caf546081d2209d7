// tests/support/process/pids.h: follows real processes, whatever happens to their pids.
#pragma once
#include <filesystem>
#include <string>
#include <vector>

#include "controllers/shim/proc.h"

namespace keelson::test {

// Throws if no process has this pid.
[[nodiscard]] shim::Identity identity_of(int pid);

[[nodiscard]] std::vector<std::string> lines_of(const std::string& text);
// None if the file is missing.
[[nodiscard]] std::vector<std::string> lines_in(const std::filesystem::path& file);

// Waits until a script has written `count` pids to `file`, one on each line.
[[nodiscard]] std::vector<shim::Identity> await_pids(const std::filesystem::path& file,
                                                     size_t count);

[[nodiscard]] size_t count_alive(const std::vector<shim::Identity>& processes);

// SIGKILL, and waits until it has died.
void kill_and_wait(const shim::Identity& process);

}  // namespace keelson::test
