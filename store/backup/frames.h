// store/backup/frames.h: a file as a row of checksummed messages, for archive logs and rewind
// plans.
#pragma once
#include <optional>

#include "store/files.h"

namespace keelson {

void append_frame(std::string& frames, std::string_view message);

// For one thread at a time. The file must outlive it.
class FrameReader {
 public:
  // The frames fill the first `bytes` of the file exactly.
  FrameReader(const FileReader& file, uint64_t bytes) : file_(file), end_(bytes) {}

  // The next message, which lasts until the next call. Empty at the end; `corrupt` at damage.
  [[nodiscard]] Result<std::optional<std::string_view>> next();

 private:
  Result<std::string_view> peek(uint64_t bytes);

  const FileReader& file_;
  uint64_t end_;
  uint64_t offset_ = 0;
  std::string buffer_;
  uint64_t buffer_offset_ = 0;
};

}  // namespace keelson
