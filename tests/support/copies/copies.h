// tests/support/copies/copies.h: a workload that records its own life, and the judge of that
// record.
//
// Every copy of a Process appends to one file, many times a second, from its main program and from
// a daemon; both ignore SIGTERM. So the order of the lines shows an overlap, with no clock to
// trust.
#pragma once
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "controllers/process/kind.h"

namespace keelson::test {

// Writes to `directory`/NAME.
[[nodiscard]] process::ProcessObject witness(const std::string& name,
                                             const std::filesystem::path& directory);

// An unbroken series of lines from one copy.
struct Stretch {
  std::string node;
  int pid = 0;
  int64_t token = 0;
  size_t lines = 0;
};

[[nodiscard]] std::vector<Stretch> stretches_in(const std::filesystem::path& record);
// Empty unless a copy wrote after a later one had, or a later one had a token that was too low.
[[nodiscard]] std::string fault_in(const std::filesystem::path& record);
// Waits for new lines, and gives the stretch that they are in. Throws if none come.
Stretch await_life(const std::filesystem::path& record);

}  // namespace keelson::test
