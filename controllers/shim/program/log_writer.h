// controllers/shim/program/log_writer.h: moves a program's output from a pipe to its log files.
//
// The pipe is always drained. Output that cannot be written (a full disk) is dropped, so the
// program never blocks on its log.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "controllers/shim/program/system.h"
#include "controllers/shim/protocol.h"

namespace keelson::shim {

class LogWriter {
 public:
  // Continues the log that earlier runs of `program` left.
  LogWriter(const Launch& launch, const std::string& program);

  // For the program's standard output and error, which share it so that their order is kept.
  [[nodiscard]] int write_end() const { return pipe_.write.get(); }
  [[nodiscard]] int read_end() const { return pipe_.read.get(); }

  // Moves one buffer of output, without waiting. False if there was none.
  bool pump();
  // Moves what is left in the pipe, and syncs it.
  void finish();

 private:
  void append(std::string_view bytes);
  void write_to_file(std::string_view bytes);
  void start_file();
  [[nodiscard]] bool file_is_intact() const;

  std::string directory_;
  std::int64_t file_bytes_;
  std::size_t files_kept_;
  Pipe pipe_ = make_pipe();
  Fd file_;
  std::int64_t file_start_ = 0;
  std::int64_t end_ = 0;
  bool inside_line_ = false;
};

}  // namespace keelson::shim
