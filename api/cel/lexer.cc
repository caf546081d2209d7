#include "api/cel/lexer.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "api/cel/syntax.h"
#include "api/cel/text.h"

namespace keelson::cel {
namespace {

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source) {}

  Token next() {
    skip_blanks();
    start_ = at_;
    if (at_ == source_.size()) return {Token::Is::end, "<EOF>", at_};
    if (absl::ascii_isdigit(peek()) || (peek() == '.' && absl::ascii_isdigit(peek(1)))) {
      return number();
    }
    if (take("`")) return quoted_word();
    skip_while([](char c) { return absl::ascii_isalnum(c) || c == '_'; });
    if (peek() == '"' || peek() == '\'') {
      const std::string prefix = absl::AsciiStrToLower(taken());
      if (prefix.empty() || prefix == "r" || prefix == "b" || prefix == "br" || prefix == "rb") {
        return string(prefix.find('r') != std::string::npos, prefix.find('b') != std::string::npos);
      }
    }
    if (at_ > start_) return token(Token::Is::word);
    for (const char* pair : {"&&", "||", "==", "!=", "<=", ">="}) {
      if (take(pair)) return token(Token::Is::symbol);
    }
    if (std::string_view("()[]{}.,:?+-*/%!<>").find(peek()) == std::string_view::npos) {
      at_ += character_offset(source_.substr(at_), 1);
      unrecognized();
    }
    ++at_;
    return token(Token::Is::symbol);
  }

 private:
  [[nodiscard]] char peek(std::size_t ahead = 0) const {
    return at_ + ahead < source_.size() ? source_[at_ + ahead] : '\0';
  }
  [[nodiscard]] std::string taken() const {
    return std::string(source_.substr(start_, at_ - start_));
  }
  [[nodiscard]] Token token(Token::Is is) const { return {is, taken(), start_}; }

  [[noreturn]] void unrecognized() const {
    throw Mistake(start_, fmt::format("Syntax error: token recognition error at: '{}'", taken()));
  }

  bool take(std::string_view text) {
    const bool found = source_.substr(at_).starts_with(text);
    if (found) at_ += text.size();
    return found;
  }

  template <typename Test>
  void skip_while(const Test& test) {
    while (at_ < source_.size() && test(source_[at_])) ++at_;
  }

  void skip_blanks() {
    skip_while(absl::ascii_isspace);
    while (take("//")) {
      skip_while([](char c) { return c != '\n'; });
      skip_while(absl::ascii_isspace);
    }
  }

  Token quoted_word() {
    skip_while([](char c) { return c != '`'; });
    if (!take("`")) unrecognized();
    return {Token::Is::quoted_word, taken().substr(1, at_ - start_ - 2), start_};
  }

  Token number() {
    bool is_real = false;
    if (take("0x")) {
      skip_while(absl::ascii_isxdigit);
    } else {
      skip_while(absl::ascii_isdigit);
      if (absl::ascii_isdigit(peek(1)) && take(".")) is_real = true;
      skip_while(absl::ascii_isdigit);
      if (take("e") || take("E")) {
        is_real = true;
        if (!take("+")) take("-");
        skip_while(absl::ascii_isdigit);
      }
    }
    Token number = token(is_real ? Token::Is::real : Token::Is::int64);
    if (!is_real && (take("u") || take("U"))) number.is = Token::Is::uint64;
    return number;
  }

  Token string(bool raw, bool bytes) {
    std::string closing(3, peek());
    if (!source_.substr(at_).starts_with(closing)) closing.resize(1);
    at_ += closing.size();
    std::string text;
    while (!take(closing)) {
      if (at_ == source_.size() || (closing.size() == 1 && peek() == '\n')) unrecognized();
      if (!raw && take("\\")) {
        unescape(text, bytes);
      } else {
        text += source_[at_++];
      }
    }
    return {bytes ? Token::Is::bytes : Token::Is::string, std::move(text), start_};
  }

  std::uint32_t code(std::size_t digits, int base) {
    const std::string_view text = source_.substr(at_, digits);
    std::uint32_t value = 0;
    const auto [stop, fault] = std::from_chars(text.data(), text.data() + text.size(), value, base);
    if (fault != std::errc() || stop != text.data() + digits) unrecognized();
    at_ += digits;
    return value;
  }

  void unescape(std::string& text, bool bytes) {
    static constexpr std::string_view letters = "abfnrtv\\\"'`?";
    static constexpr std::string_view meanings = "\a\b\f\n\r\t\v\\\"'`?";
    if (const auto found = letters.find(peek()); found != std::string_view::npos) {
      text += meanings[found];
      ++at_;
      return;
    }
    std::uint32_t value = 0;
    if (!bytes && take("u")) {
      value = code(4, 16);
    } else if (!bytes && take("U")) {
      value = code(8, 16);
    } else {
      value = take("x") || take("X") ? code(2, 16) : code(3, 8);
      if (value > 0xFF) unrecognized();
    }
    if (value > 0x10FFFF || (value >= 0xD800 && value < 0xE000)) unrecognized();
    if (bytes) {
      text += static_cast<char>(value);
    } else {
      append_character(text, value);
    }
  }

  std::string_view source_;
  std::size_t start_ = 0;
  std::size_t at_ = 0;
};

}  // namespace

std::vector<Token> split_tokens(std::string_view source) {
  Lexer lexer(source);
  std::vector<Token> tokens{lexer.next()};
  while (tokens.back().is != Token::Is::end) tokens.push_back(lexer.next());
  return tokens;
}

}  // namespace keelson::cel
