#include "tools/client/output.h"

#include <absl/strings/ascii.h>
#include <fmt/color.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "api/yaml/yaml.h"

namespace keelson::cli {
namespace {

constexpr std::size_t column_gap = 3;

std::size_t characters_in(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string shown;
  for (std::size_t i = 0; i < text.size(); ++i) {
    // U+0080 to U+009F are control characters too.
    const bool wide_control =
        text[i] == '\xC2' && i + 1 < text.size() && (text[i + 1] & 0xE0) == 0x80;
    const auto byte = static_cast<unsigned char>(text[wide_control ? ++i : i]);
    if (byte == '\n') {
      shown += "\\n";
    } else if (wide_control || absl::ascii_iscntrl(byte)) {
      shown += fmt::format("\\x{:02x}", byte);
    } else {
      shown += text[i];
    }
  }
  return shown;
}

void print(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

Result<> flush_output() {
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return {};
  return fail(Code::io, "cannot write the output: {}", std::generic_category().message(errno));
}

void note(std::string_view text) {
  std::fflush(stdout);
  std::fputs((escaped(text) + "\n").c_str(), stderr);
}

std::string paint(Colour colour, std::string text) {
  static const bool wanted = isatty(STDOUT_FILENO) == 1 && std::getenv("NO_COLOR") == nullptr;
  if (!wanted) return text;
  switch (colour) {
    case Colour::green:
      return fmt::format(fmt::fg(fmt::terminal_color::green), "{}", text);
    case Colour::yellow:
      return fmt::format(fmt::fg(fmt::terminal_color::yellow), "{}", text);
    case Colour::red:
      return fmt::format(fmt::fg(fmt::terminal_color::red), "{}", text);
    case Colour::faint:
      return fmt::format(fmt::text_style(fmt::emphasis::faint), "{}", text);
    case Colour::none:
      break;
  }
  return text;
}

std::string to_document(const nlohmann::json& value, std::string_view format) {
  if (format == "yaml") return yaml::emit(value);
  return value.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

std::string Columns::format(std::vector<Row> rows) {
  for (Row& row : rows) {
    widths_.resize(std::max(widths_.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) {
      row[i] = escaped(row[i]);
      widths_[i] = std::max(widths_[i], characters_in(row[i]));
    }
  }
  std::string text;
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      text += row[i];
      if (i + 1 < row.size()) text.append(widths_[i] - characters_in(row[i]) + column_gap, ' ');
    }
    text += '\n';
  }
  return text;
}

}  // namespace keelson::cli
