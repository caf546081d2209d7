#include "tools/drill/report/text.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <array>

#include "tools/recovery/display.h"

namespace keelson::drill {

std::string format_moment(Elapsed moment) {
  return fmt::format("{:.3f} s", std::chrono::duration<double>(moment).count());
}

std::string format_length(Elapsed length) {
  const double seconds = std::chrono::duration<double>(length).count();
  if (seconds < 0.001) return fmt::format("{} µs", length.count());
  if (seconds < 0.9995) return fmt::format("{:.3g} ms", seconds * 1000);
  if (seconds < 120) return fmt::format("{:.3g} s", seconds);
  const auto whole = static_cast<int64_t>(seconds);
  return fmt::format("{} min {} s", whole / 60, whole % 60);
}

std::string format_counts(const std::map<std::string, int64_t>& counts) {
  std::string text;
  for (const auto& [name, count] : counts) {
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", count, name);
  }
  return text.empty() ? "none" : text;
}

std::string_view name_of(Span::Kind kind) {
  constexpr std::array names{"step", "fault", "recovery", "violation"};
  return names.at(static_cast<size_t>(kind));
}

Verdict failed_with(std::string name, const std::string& text) {
  std::vector<std::string> lines = absl::StrSplit(text, '\n');
  std::string summary = std::move(lines.front());
  lines.erase(lines.begin());
  return {std::move(name), false, std::move(summary), std::move(lines)};
}

std::string as_line(std::string_view bytes) { return cli::printable(bytes); }

std::string as_markup(std::string_view bytes) {
  return absl::StrReplaceAll(
      as_line(bytes),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

}  // namespace keelson::drill
