// api/cel/lexer.h: splits an expression into tokens.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace keelson::cel {

struct Token {
  enum class Is : std::uint8_t {
    end,
    symbol,
    word,
    quoted_word,
    int64,
    uint64,
    real,
    string,
    bytes
  };
  Is is = Is::end;
  std::string text;  // of a string, with its escapes undone
  std::size_t offset = 0;
};

// The last token is `end`. Throws a Mistake.
[[nodiscard]] std::vector<Token> split_tokens(std::string_view source);

}  // namespace keelson::cel
