// api/cel/syntax.h: the tree of an expression, and the stages that make, check and run it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "api/cel/value.h"

namespace keelson::cel {

enum class Form : std::uint8_t {
  literal,
  variable,
  select,    // operands[0].name
  presence,  // has(operands[0].name)
  index,
  call,  // operators too: "_+_"
  list,
  map,  // keys and values in turn
  conjunction,
  disjunction,
  conditional,
  fallback,  // or() and orValue(), which leave their argument alone if they can
  macro,     // operands: what it ranges over, a filter if it has one, and the body
};

enum class Macro : std::uint8_t {
  all,
  exists,
  exists_one,
  filter,
  to_list,
  to_map,
  to_entries,
  sort_by,
  optional_map,
  optional_flat_map,
};

struct Overload;
struct Expression;
using ExpressionPtr = std::unique_ptr<Expression>;

struct Expression {
  Form form = Form::literal;
  std::size_t offset = 0;  // in the source
  std::string name;        // or the text of a literal
  std::vector<ExpressionPtr> operands;
  std::size_t height = 1;
  Value literal;
  bool optional = false;       // a.?b, a[?b]
  bool skip_if_empty = false;  // [?a], {?key: a}
  bool is_method = false;
  Macro macro = Macro::all;
  std::vector<std::string> bound;  // a macro's variables

  // What the checker finds out.
  TypePtr type;
  std::size_t slot = 0;  // of a variable, or of a macro's first
  const Field* field = nullptr;
  std::vector<const Overload*> overloads;
  std::shared_ptr<const re2::RE2> pattern;
};

// Thrown by parse() and check(), and caught by Program::compile().
struct Mistake : std::runtime_error {
  Mistake(std::size_t where, const std::string& what) : runtime_error(what), offset(where) {}
  std::size_t offset;
};

[[nodiscard]] ExpressionPtr parse(std::string_view source);

struct Layout {
  std::size_t slots = 0;    // for the arguments, then the variables of macros
  std::vector<bool> reads;  // which arguments the expression uses
};
[[nodiscard]] Layout check(Expression& expression, const std::vector<Variable>& variables);

[[nodiscard]] Value evaluate(Run& run, const Expression& expression, std::span<Value> slots);

}  // namespace keelson::cel
