// tools/recovery/display.h: how the recovery commands show progress, keys, values and documents.
#pragma once
#include <chrono>

#include "api/recovery/requests.h"

namespace keelson::cli {

// Shows progress on standard error once work has taken a second: on one line of a terminal, and
// otherwise as a line every few seconds.
class ProgressDisplay {
 public:
  ProgressDisplay();
  ~ProgressDisplay() { clear(); }
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;

  void show(std::string_view stage, uint64_t done, uint64_t total);
  // Call before printing anything else.
  void clear();
  // Must not outlive this.
  [[nodiscard]] Progress callback();

 private:
  bool terminal_;
  bool showing_ = false;
  std::chrono::steady_clock::time_point next_;
};

// Escapes whatever a terminal would not show as itself.
[[nodiscard]] std::string printable(std::string_view bytes);
// The same, of some 60 bytes from `offset` on.
[[nodiscard]] std::string excerpt(std::string_view bytes, size_t offset = 0);
// "1 key", "2 keys".
[[nodiscard]] std::string counted(int64_t count, std::string_view noun);

// `format` is "json" or "yaml", here and below.
void print_document(const recovery::Line& document, std::string_view format);

// Prints the lines of an answer as one document, without holding the changes.
class AnswerDocument {
 public:
  explicit AnswerDocument(std::string format) : format_(std::move(format)) {}
  void add(recovery::Line line);
  void finish();

 private:
  std::string format_;
  size_t changes_ = 0;
  std::string members_;
};

}  // namespace keelson::cli
