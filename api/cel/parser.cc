// api/cel/parser.cc: CEL's grammar, by recursive descent, and the recognition of macros.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "api/cel/functions.h"
#include "api/cel/lexer.h"
#include "api/cel/syntax.h"

namespace keelson::cel {
namespace {

using Is = Token::Is;

struct MacroShape {
  std::string_view name;
  std::size_t arguments;
  std::size_t variables;
  Macro macro;
};

constexpr std::array<MacroShape, 20> macro_shapes{{
    {"all", 2, 1, Macro::all},
    {"all", 3, 2, Macro::all},
    {"exists", 2, 1, Macro::exists},
    {"exists", 3, 2, Macro::exists},
    {"exists_one", 2, 1, Macro::exists_one},
    {"exists_one", 3, 2, Macro::exists_one},
    {"existsOne", 2, 1, Macro::exists_one},
    {"existsOne", 3, 2, Macro::exists_one},
    {"filter", 2, 1, Macro::filter},
    {"map", 2, 1, Macro::to_list},
    {"map", 3, 1, Macro::to_list},
    {"transformList", 3, 2, Macro::to_list},
    {"transformList", 4, 2, Macro::to_list},
    {"transformMap", 3, 2, Macro::to_map},
    {"transformMap", 4, 2, Macro::to_map},
    {"transformMapEntry", 3, 2, Macro::to_entries},
    {"transformMapEntry", 4, 2, Macro::to_entries},
    {"sortBy", 2, 1, Macro::sort_by},
    {"optMap", 2, 1, Macro::optional_map},
    {"optFlatMap", 2, 1, Macro::optional_flat_map},
}};

ExpressionPtr start(Form form, std::size_t offset, std::string name = {}) {
  auto expression = std::make_unique<Expression>();
  expression->form = form;
  expression->offset = offset;
  expression->name = std::move(name);
  return expression;
}

[[noreturn]] void nested_too_deeply(std::size_t offset) {
  throw Mistake(offset, fmt::format("expression recursion limit exceeded: {}", max_nesting));
}

void attach(Expression& parent, ExpressionPtr operand) {
  parent.height = std::max(parent.height, operand->height + 1);
  if (parent.height > max_nesting) nested_too_deeply(parent.offset);
  parent.operands.push_back(std::move(operand));
}

// 0 for a token that is no binary operator.
int precedence_of(const Token& token) {
  if (token.is == Is::word) return token.text == "in" ? 3 : 0;
  if (token.is != Is::symbol) return 0;
  if (token.text == "||") return 1;
  if (token.text == "&&") return 2;
  if (token.text[0] == '<' || token.text[0] == '>' || token.text.ends_with('=')) return 3;
  if (token.text == "+" || token.text == "-") return 4;
  return token.text == "*" || token.text == "/" || token.text == "%" ? 5 : 0;
}

template <typename Number, typename... Base>
Number read_number(const Token& token, const std::string& text, Base... base) {
  Number number{};
  const auto [stop, fault] =
      std::from_chars(text.data(), text.data() + text.size(), number, base...);
  if (fault != std::errc() || stop != text.data() + text.size()) {
    const char* whole = token.is == Is::int64 ? "int" : "uint";
    throw Mistake(token.offset,
                  fmt::format("invalid {} literal", token.is == Is::real ? "double" : whole));
  }
  return number;
}

Value number_value(const Token& token, bool negative) {
  const bool hex = token.text.starts_with("0x");
  const std::string digits = (negative ? "-" : "") + token.text.substr(hex ? 2 : 0);
  if (token.is == Is::real) return real(read_number<double>(token, digits));
  if (token.is == Is::uint64)
    return natural(read_number<std::uint64_t>(token, digits, hex ? 16 : 10));
  return integer(read_number<std::int64_t>(token, digits, hex ? 16 : 10));
}

void become_macro(Expression& call, const MacroShape& shape) {
  call.form = Form::macro;
  call.macro = shape.macro;
  for (std::size_t i = 0; i < shape.variables; ++i) {
    const Expression& variable = *call.operands[1];
    if (variable.form != Form::variable) {
      throw Mistake(variable.offset, "argument must be a simple name");
    }
    call.bound.push_back(variable.name);
    call.operands.erase(call.operands.begin() + 1);
  }
  // The body builds on what the range built, so only the sum bounds the nesting of values.
  call.height = call.operands.front()->height + call.operands.back()->height;
  if (call.height > max_nesting) nested_too_deeply(call.offset);
}

// Tells macros and functions with dotted names, such as sets.contains(), from real methods.
void classify_method(Expression& call) {
  const std::size_t arguments = call.operands.size() - 1;
  const Expression& receiver = *call.operands[0];
  if (const std::string dotted = receiver.name + '.' + call.name;
      receiver.form == Form::variable && !find_overloads(dotted).empty()) {
    call.name = dotted;
    call.operands.erase(call.operands.begin());
    return;
  }
  call.is_method = true;
  if (arguments == 1 && (call.name == "or" || call.name == "orValue")) call.form = Form::fallback;
  for (const MacroShape& shape : macro_shapes) {
    if (shape.name == call.name && shape.arguments == arguments) become_macro(call, shape);
  }
}

class Parser {
 public:
  explicit Parser(std::string_view source) : tokens_(split_tokens(source)) {}

  ExpressionPtr whole() {
    ExpressionPtr tree = expression();
    if (peek().is != Is::end) unexpected("<EOF>");
    return tree;
  }

 private:
  [[nodiscard]] const Token& peek() const { return tokens_[at_]; }
  [[nodiscard]] bool sees(std::string_view symbol) const {
    return peek().is == Is::symbol && peek().text == symbol;
  }

  bool take(std::string_view symbol) {
    const bool found = sees(symbol);
    if (found) ++at_;
    return found;
  }

  [[noreturn]] void unexpected(std::string_view wanted) const {
    throw Mistake(peek().offset, fmt::format("Syntax error: mismatched input '{}' expecting {}",
                                             peek().text, wanted));
  }

  void expect(std::string_view symbol) {
    if (!take(symbol)) unexpected(fmt::format("'{}'", symbol));
  }

  ExpressionPtr expression() {
    if (++depth_ > max_nesting) nested_too_deeply(peek().offset);
    ExpressionPtr tree = binary(1);
    if (sees("?")) {
      ExpressionPtr choice = start(Form::conditional, tokens_[at_++].offset, "_?_:_");
      attach(*choice, std::move(tree));
      attach(*choice, binary(1));
      expect(":");
      attach(*choice, expression());
      tree = std::move(choice);
    }
    --depth_;
    return tree;
  }

  ExpressionPtr binary(int least_precedence) {
    ExpressionPtr left = unary();
    while (precedence_of(peek()) >= least_precedence) {
      const Token& token = tokens_[at_++];
      Form form = Form::call;
      if (token.text == "&&") form = Form::conjunction;
      if (token.text == "||") form = Form::disjunction;
      // A long run of && or || stays one level deep.
      if (form == Form::call || left->form != form) {
        ExpressionPtr parent =
            start(form, token.offset, token.text == "in" ? "@in" : '_' + token.text + '_');
        attach(*parent, std::move(left));
        left = std::move(parent);
      }
      attach(*left, binary(precedence_of(token) + 1));
    }
    return left;
  }

  ExpressionPtr unary() {
    const std::size_t first = at_;
    while (sees("!") || sees("-")) ++at_;
    std::size_t last = at_;
    // The sign is part of a number, or the least int64 could not be written.
    const bool negative = last > first && tokens_[last - 1].text == "-" &&
                          (peek().is == Is::int64 || peek().is == Is::real);
    if (negative) --last;
    ExpressionPtr tree = suffixes(primary(negative));
    while (last-- > first) {
      ExpressionPtr call = start(Form::call, tokens_[last].offset, tokens_[last].text + '_');
      attach(*call, std::move(tree));
      tree = std::move(call);
    }
    return tree;
  }

  ExpressionPtr suffixes(ExpressionPtr tree) {
    while (sees(".") || sees("[")) {
      const Token& opening = tokens_[at_++];
      ExpressionPtr next = start(opening.text == "." ? Form::select : Form::index, opening.offset);
      next->optional = take("?");
      attach(*next, std::move(tree));
      if (next->form == Form::index) {
        attach(*next, expression());
        expect("]");
      } else {
        member(*next);
      }
      tree = std::move(next);
    }
    return tree;
  }

  void member(Expression& select) {
    if (peek().is != Is::word && peek().is != Is::quoted_word) unexpected("a field name");
    select.name = tokens_[at_++].text;
    if (select.optional || !sees("(")) return;
    arguments(select);
    classify_method(select);
  }

  void arguments(Expression& call) {
    call.form = Form::call;
    call.offset = tokens_[at_++].offset;
    if (take(")")) return;
    do {
      attach(call, expression());
    } while (take(","));
    expect(")");
  }

  ExpressionPtr named(const Token& word) {
    ExpressionPtr tree = start(Form::variable, word.offset, word.text);
    if (word.text == "true" || word.text == "false" || word.text == "null") {
      tree->form = Form::literal;
      if (word.text != "null") tree->literal = boolean(word.text == "true");
    } else if (sees("(")) {
      arguments(*tree);
    }
    if (tree->form != Form::call || tree->name != "has" || tree->operands.size() != 1) return tree;
    ExpressionPtr select = std::move(tree->operands[0]);
    if (select->form != Form::select || select->optional) {
      throw Mistake(select->offset, "invalid argument to has() macro");
    }
    select->form = Form::presence;
    select->offset = tree->offset;
    return select;
  }

  ExpressionPtr aggregate(Form form, std::string_view closing) {
    ExpressionPtr tree = start(form, tokens_[at_++].offset);
    while (!sees(closing)) {
      const bool skip_if_empty = take("?");
      attach(*tree, expression());
      if (form == Form::map) {
        expect(":");
        attach(*tree, expression());
      }
      tree->operands.back()->skip_if_empty = skip_if_empty;
      if (!take(",")) break;
    }
    expect(closing);
    return tree;
  }

  ExpressionPtr primary(bool negative) {
    if (sees("[")) return aggregate(Form::list, "]");
    if (sees("{")) return aggregate(Form::map, "}");
    if (take("(")) {
      ExpressionPtr inner = expression();
      expect(")");
      return inner;
    }
    const Token& token = peek();
    if (token.is == Is::end || token.is == Is::symbol || token.is == Is::quoted_word) {
      unexpected("a value");
    }
    ++at_;
    if (token.is == Is::word) return named(token);
    ExpressionPtr tree = start(Form::literal, token.offset, token.text);
    const bool is_text = token.is == Is::string || token.is == Is::bytes;
    tree->literal = is_text
                        ? borrowed(tree->name, token.is == Is::bytes ? Kind::bytes : Kind::string)
                        : number_value(token, negative);
    return tree;
  }

  std::vector<Token> tokens_;
  std::size_t at_ = 0;
  std::size_t depth_ = 0;
};

}  // namespace

ExpressionPtr parse(std::string_view source) { return Parser(source).whole(); }

}  // namespace keelson::cel
