// controllers/shim/log_files.h: how a program's output is laid out on disk.
//
// The output of all runs is one stream of bytes, cut into files. Each file is named for the offset
// of its first byte and is never renamed, so an offset names the same byte for as long as it is
// kept, and a reader can resume anywhere.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "controllers/shim/posix.h"

namespace keelson::shim {

// The offsets at which the files in `directory` start, oldest first.
[[nodiscard]] inline std::vector<std::int64_t> log_file_starts(const std::string& directory) {
  return numbered_entries(directory, ".log");
}

[[nodiscard]] inline std::string log_file_path(const std::string& directory, std::int64_t start) {
  constexpr std::size_t digits = 19;  // Padded, so that `cat *.log` reads them in order.
  const std::string number = std::to_string(start);
  return directory + "/" + std::string(digits - number.size(), '0') + number + ".log";
}

}  // namespace keelson::shim
