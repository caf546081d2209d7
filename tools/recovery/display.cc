#include "tools/recovery/display.h"

#include <fmt/format.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "api/recovery/lines.h"
#include "tools/client/output.h"

namespace keelson::cli {
namespace {

constexpr std::chrono::seconds quiet_at_first{1};
constexpr std::chrono::milliseconds terminal_interval{100};
constexpr std::chrono::milliseconds log_interval{5000};
constexpr size_t excerpt_bytes = 60;

std::string yaml_of(const recovery::Line& line) {
  return to_document(nlohmann::json::parse(recovery::to_text(line)), "yaml");
}

}  // namespace

ProgressDisplay::ProgressDisplay()
    : terminal_(isatty(STDERR_FILENO) == 1),
      next_(std::chrono::steady_clock::now() + quiet_at_first) {}

void ProgressDisplay::show(std::string_view stage, uint64_t done, uint64_t total) {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_) return;
  next_ = now + (terminal_ ? terminal_interval : log_interval);
  clear();
  fmt::print(stderr, "{}: {}%{}", stage, total == 0 ? 0 : done * 100 / total,
             terminal_ ? "" : "\n");
  showing_ = terminal_;
}

void ProgressDisplay::clear() {
  if (std::exchange(showing_, false)) fmt::print(stderr, "\r\x1b[K");
}

Progress ProgressDisplay::callback() {
  return
      [this](std::string_view stage, uint64_t done, uint64_t total) { show(stage, done, total); };
}

std::string printable(std::string_view bytes) {
  // Quotes are common in values and need no escape here, so each piece between them goes alone.
  std::string text;
  while (true) {
    const size_t quote = bytes.find('"');
    const std::string quoted = fmt::format("{:?}", bytes.substr(0, quote));
    text.append(quoted, 1, quoted.size() - 2);
    if (quote == std::string_view::npos) return text;
    text += '"';
    bytes.remove_prefix(quote + 1);
  }
}

std::string excerpt(std::string_view bytes, size_t offset) {
  const std::string_view rest = bytes.substr(std::min(offset, bytes.size()));
  return fmt::format("{}{}{}", offset > 0 ? "..." : "", printable(rest.substr(0, excerpt_bytes)),
                     rest.size() > excerpt_bytes ? "..." : "");
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void print_document(const recovery::Line& document, std::string_view format) {
  print(format == "yaml" ? yaml_of(document) : recovery::to_text(document) + "\n");
}

void AnswerDocument::add(recovery::Line line) {
  const bool as_yaml = format_ == "yaml";
  const std::string type = line.value("type", "");
  line.erase("type");
  if (type != "change") {
    members_ += as_yaml ? yaml_of({{type, line}})
                        : fmt::format(",\n{}:{}", recovery::to_text(type), recovery::to_text(line));
  } else if (as_yaml) {
    print((changes_++ == 0 ? "changes:\n" : "") + yaml_of(recovery::Line::array({line})));
  } else {
    print((changes_++ == 0 ? "{\"changes\":[\n" : ",\n") + recovery::to_text(line));
  }
}

void AnswerDocument::finish() {
  if (format_ == "yaml") return print((changes_ == 0 ? "changes: []\n" : "") + members_);
  print(fmt::format("{}]{}}}\n", changes_ == 0 ? R"({"changes":[)" : "", members_));
}

}  // namespace keelson::cli
