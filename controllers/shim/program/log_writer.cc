#include "controllers/shim/program/log_writer.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "controllers/shim/log_files.h"
#include "controllers/shim/program/spawn.h"

namespace keelson::shim {
namespace {

constexpr std::size_t pump_bytes = 32 * 1024;

}  // namespace

LogWriter::LogWriter(const Launch& launch, const std::string& program)
    : directory_(std::string(logs_directory) + "/" + program),
      file_bytes_(std::max<std::int64_t>(launch.log_file_bytes, 1)),
      files_kept_(static_cast<std::size_t>(std::max(launch.log_files, 1))) {
  make_nonblocking(pipe_.read);
  give_to_user(launch, write_end());
  const auto starts = log_file_starts(directory_);
  if (starts.empty()) {
    start_file();
    return;
  }
  file_start_ = starts.back();
  file_ = open_fd(log_file_path(directory_, file_start_), O_WRONLY | O_APPEND);
  end_ = file_start_ + std::max<std::int64_t>(::lseek(file_.get(), 0, SEEK_END), 0);
}

bool LogWriter::pump() {
  std::array<char, pump_bytes> buffer;  // Not zeroed: untouched pages cost no memory.
  const ssize_t count = ::read(read_end(), buffer.data(), buffer.size());
  if (count <= 0) return false;
  append({buffer.data(), static_cast<std::size_t>(count)});
  return true;
}

void LogWriter::finish() {
  // Bounded, since a process outside the tree may have been handed the pipe.
  const auto capacity = static_cast<std::size_t>(std::max(::fcntl(read_end(), F_GETPIPE_SZ), 0));
  std::size_t moved = 0;
  while (moved <= capacity && pump()) moved += pump_bytes;
  if (!file_is_intact()) start_file();  // Tells the next run where to go on.
  if (end_ > file_start_) ::fdatasync(file_.get());
}

void LogWriter::append(std::string_view bytes) {
  if (!file_is_intact()) start_file();
  while (!bytes.empty()) {
    // A full file ends with its last line, unless that line would double its size.
    const std::int64_t size = end_ - file_start_;
    if (size >= (inside_line_ ? 2 * file_bytes_ : file_bytes_)) start_file();
    const std::int64_t room = std::max<std::int64_t>(file_bytes_ - (end_ - file_start_), 1);
    const std::size_t line_end = bytes.find('\n', static_cast<std::size_t>(room - 1));
    const std::size_t count = line_end == std::string_view::npos ? bytes.size() : line_end + 1;
    write_to_file(bytes.substr(0, count));
    bytes.remove_prefix(count);
  }
}

void LogWriter::write_to_file(std::string_view bytes) {
  const ssize_t count = ::write(file_.get(), bytes.data(), bytes.size());
  if (count <= 0) return;
  end_ += count;
  inside_line_ = bytes[static_cast<std::size_t>(count - 1)] != '\n';
}

void LogWriter::start_file() {
  ::mkdir(logs_directory, S_IRWXU);
  ::mkdir(directory_.c_str(), S_IRWXU);
  file_start_ = end_;
  file_ = open_fd(log_file_path(directory_, file_start_), O_WRONLY | O_APPEND | O_CREAT);
  const auto starts = log_file_starts(directory_);
  for (std::size_t oldest = 0; oldest + files_kept_ < starts.size(); ++oldest) {
    ::unlink(log_file_path(directory_, starts[oldest]).c_str());
  }
}

// Someone short of space may have deleted the file, or emptied it.
bool LogWriter::file_is_intact() const {
  struct stat status{};
  return ::fstat(file_.get(), &status) == 0 && status.st_nlink > 0 &&
         status.st_size == end_ - file_start_;
}

}  // namespace keelson::shim
