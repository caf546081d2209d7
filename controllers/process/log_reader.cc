#include "controllers/process/log_reader.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "controllers/shim/log_files.h"

namespace keelson::process {
namespace {

constexpr int64_t log_chunk_bytes = 64 * 1024;

}  // namespace

void LogReader::open_file(int64_t start) {
  file_ = shim::open_fd(shim::log_file_path(directory_, start), O_RDONLY);
  file_start_ = start;
}

std::string LogReader::read_at(int64_t offset, size_t bytes) const {
  std::string text(bytes, '\0');
  const ssize_t count = ::pread(file_.get(), text.data(), bytes, offset - file_start_);
  text.resize(static_cast<size_t>(std::max<ssize_t>(count, 0)));
  return text;
}

int64_t LogReader::file_end() const {
  return file_start_ + std::max<int64_t>(::lseek(file_.get(), 0, SEEK_END), 0);
}

int64_t LogReader::end() const {
  const auto starts = shim::log_file_starts(directory_);
  if (starts.empty()) return 0;
  LogReader last(directory_);
  last.open_file(starts.back());
  return last.file_end();
}

void LogReader::seek(int64_t offset) {
  if (offset > end()) offset = 0;
  offset_ = offset;
  file_ = {};
  for (const int64_t start : shim::log_file_starts(directory_)) {
    open_file(start);
    offset_ = std::max(offset, start);
    if (offset_ < file_end()) return;
  }
}

void LogReader::seek_last_lines(int64_t lines) {
  const int64_t log_end = end();
  if (lines == 0) return seek(log_end);
  const auto starts = shim::log_file_starts(directory_);
  for (auto start = starts.rbegin(); start != starts.rend(); ++start) {
    open_file(*start);
    // The last byte ends the last line, whether or not it is a newline.
    for (int64_t to = std::min(file_end(), log_end - 1); to > *start; to -= log_chunk_bytes) {
      const int64_t from = std::max(*start, to - log_chunk_bytes);
      const std::string text = read_at(from, static_cast<size_t>(to - from));
      for (size_t i = text.size(); i > 0; --i) {
        if (text[i - 1] == '\n' && --lines == 0) return seek(from + static_cast<int64_t>(i));
      }
    }
  }
  seek(0);
}

// A shim whose file was deleted or emptied goes on at the same offset. But if that was done between
// runs, the next shim cannot know the offset, and writes below it.
Result<std::string> LogReader::nothing_yet() {
  const int64_t now = end();
  const bool grows_below = now < offset_ && now > last_end_.value_or(now);
  last_end_ = now < offset_ ? std::optional(now) : std::nullopt;
  if (grows_below) return fail(Code::compacted, "the log was erased, and has begun again");
  return "";
}

Result<std::string> LogReader::read() {
  while (true) {
    if (offset_ < file_end()) {
      const int64_t bytes = std::min(file_end() - offset_, log_chunk_bytes);
      std::string text = read_at(offset_, static_cast<size_t>(std::max<int64_t>(bytes, 0)));
      offset_ += static_cast<int64_t>(text.size());
      return text;
    }
    const auto starts = shim::log_file_starts(directory_);
    const auto next = std::ranges::lower_bound(starts, offset_);
    if (next == starts.end()) return nothing_yet();
    // A file may have grown for the last time just before the next one was begun.
    if (offset_ < file_end()) continue;
    if (*next != offset_) {
      return fail(Code::compacted, "the log was removed at offset {} before it was read", offset_);
    }
    open_file(offset_);
    if (offset_ == file_end()) {
      if (next + 1 == starts.end()) return "";
      return fail(Code::compacted, "the log was removed at offset {} as it was read", offset_);
    }
  }
}

}  // namespace keelson::process
