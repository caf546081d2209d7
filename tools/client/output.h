// tools/client/output.h: how the commands print.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "store/result.h"

namespace keelson::cli {

// Spells out control characters, so that stored text cannot steer a terminal or forge a line.
[[nodiscard]] std::string escaped(std::string_view text);

// Writes to standard output. A failed write is reported by flush_output().
void print(std::string_view text);
[[nodiscard]] Result<> flush_output();
// One line on standard error.
void note(std::string_view text);

enum class Colour { none, green, yellow, red, faint };
// Colours it only if standard output is a terminal, and NO_COLOR is not set.
[[nodiscard]] std::string paint(Colour colour, std::string text);

// `format` is "json" or "yaml".
[[nodiscard]] std::string to_document(const nlohmann::json& value, std::string_view format);

// Aligned columns. They keep their widths from one call to the next, so a watch stays aligned.
class Columns {
 public:
  using Row = std::vector<std::string>;
  [[nodiscard]] std::string format(std::vector<Row> rows);

 private:
  std::vector<std::size_t> widths_;
};

}  // namespace keelson::cli
