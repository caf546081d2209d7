// controllers/process/log_reader.h: reads a program's log while a shim appends to it and rotates
// it.
#pragma once
#include <cstdint>
#include <optional>
#include <string>

#include "controllers/shim/posix.h"
#include "store/result.h"

namespace keelson::process {

// For one thread at a time. Offsets count bytes since the program's first run. The directory need
// not exist yet.
class LogReader {
 public:
  explicit LogReader(std::string directory) : directory_(std::move(directory)) {}

  [[nodiscard]] int64_t offset() const { return offset_; }
  // The offset after the last byte written so far.
  [[nodiscard]] int64_t end() const;

  // Moves to `offset`, or to the next byte that is still kept. An offset beyond the end belongs to
  // a log that has been erased, and moves to the start.
  void seek(int64_t offset);
  // Moves to the start of the last `lines` lines.
  void seek_last_lines(int64_t lines);

  // The next bytes; none at the end. `compacted` if they were removed before they could be read.
  [[nodiscard]] Result<std::string> read();

 private:
  [[nodiscard]] Result<std::string> nothing_yet();
  void open_file(int64_t start);
  [[nodiscard]] std::string read_at(int64_t offset, size_t bytes) const;
  [[nodiscard]] int64_t file_end() const;

  std::string directory_;
  shim::Fd file_;
  int64_t file_start_ = 0;
  int64_t offset_ = 0;
  std::optional<int64_t> last_end_;  // While the log is shorter than `offset_`.
};

}  // namespace keelson::process
