// api/cel/checker.cc: gives each part of an expression its type, binds its names and narrows its
// overloads, so that mistakes show when it is compiled.
#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <utility>

#include "api/cel/functions.h"
#include "api/cel/syntax.h"

namespace keelson::cel {
namespace {

bool may_be_null(Kind kind) {
  return kind == Kind::object || kind == Kind::duration || kind == Kind::timestamp ||
         kind >= Kind::optional;
}

// A type that covers both, or null if they clash.
TypePtr common_type(const TypePtr& a, const TypePtr& b) {
  if (a == b || a->kind == Kind::dyn || (b->kind == Kind::null && may_be_null(a->kind))) return a;
  if (b->kind == Kind::dyn || (a->kind == Kind::null && may_be_null(b->kind))) return b;
  if (a->kind != b->kind) return nullptr;
  if (a->kind == Kind::object) {
    const auto same_name = [](const auto& x, const auto& y) { return x.first == y.first; };
    return std::ranges::equal(a->fields, b->fields, same_name) ? a : nullptr;
  }
  if (!a->element) return a;
  const TypePtr key = a->key ? common_type(a->key, b->key) : nullptr;
  const TypePtr element = common_type(a->element, b->element);
  if (!element || (a->key && !key)) return nullptr;
  return std::make_shared<const Type>(Type{.kind = a->kind, .key = key, .element = element});
}

// What the type parameters of one overload stand for.
class Bindings {
 public:
  bool accept(const TypePtr& parameter, const TypePtr& argument) {
    if (parameter->kind == Kind::parameter) {
      TypePtr& bound = types_.at(index_of(*parameter));
      bound = bound ? common_type(bound, argument) : argument;
      return bound != nullptr;
    }
    if (parameter->kind == Kind::dyn) return true;
    const bool unknown = argument->kind == Kind::dyn;
    if (!unknown && parameter->kind != argument->kind) return false;
    return (!parameter->key || accept(parameter->key, unknown ? argument : argument->key)) &&
           (!parameter->element ||
            accept(parameter->element, unknown ? argument : argument->element));
  }

  [[nodiscard]] TypePtr fill(const TypePtr& type) const {
    if (type->kind == Kind::parameter) return types_.at(index_of(*type));
    if (!type->element) return type;
    return std::make_shared<const Type>(Type{.kind = type->kind,
                                             .key = type->key ? fill(type->key) : nullptr,
                                             .element = fill(type->element)});
  }

 private:
  static std::size_t index_of(const Type& parameter) { return parameter.parameter == 'A' ? 0 : 1; }

  std::array<TypePtr, 2> types_;
};

[[noreturn]] void no_matching_overload(const Expression& call, std::string_view name) {
  std::vector<std::string> types;
  types.reserve(call.operands.size());
  for (const ExpressionPtr& operand : call.operands) types.push_back(type_name(*operand->type));
  const auto arguments = types.begin() + (call.is_method ? 1 : 0);
  throw Mistake(call.offset, fmt::format("found no matching overload for '{}' applied to '{}({})'",
                                         name, call.is_method ? types[0] + '.' : "",
                                         fmt::join(arguments, types.end(), ", ")));
}

[[noreturn]] void undeclared(const Expression& expression) {
  throw Mistake(expression.offset,
                fmt::format("undeclared reference to '{}' (in container '')", expression.name));
}

[[noreturn]] void wrong_type(const Expression& expression, const Type& wanted, const Type& found) {
  throw Mistake(expression.offset, fmt::format("expected type '{}' but found '{}'",
                                               type_name(wanted), type_name(found)));
}

void expect_kind(const Expression& expression, Kind kind) {
  if (expression.type->kind != kind && expression.type->kind != Kind::dyn) {
    wrong_type(expression, *plain(kind), *expression.type);
  }
}

TypePtr element_of(const TypePtr& type) { return type->element ? type->element : plain(Kind::dyn); }

// Patterns, durations and times that are written out are tried now, and patterns kept compiled.
void try_literal_argument(Expression& call) {
  const bool takes_pattern =
      call.name == "matches" || call.name == "find" || call.name == "findAll";
  if (!takes_pattern && call.name != "duration" && call.name != "timestamp") return;
  Expression& argument = *call.operands[takes_pattern ? 1 : 0];
  if (argument.form != Form::literal) return;
  bool good = false;
  if (takes_pattern) {
    argument.pattern = std::make_shared<const RE2>(argument.name, RE2::Quiet);
    argument.literal.data = argument.pattern.get();
    good = argument.pattern->ok();
  } else {
    Run run(max_cost);
    good = !evaluate(run, call, {}).failed();
  }
  if (!good) throw Mistake(argument.offset, fmt::format("invalid {} argument", call.name));
}

class Checker {
 public:
  explicit Checker(const std::vector<Variable>& variables)
      : scope_(variables), layout_{variables.size(), std::vector<bool>(variables.size())} {}

  void check(Expression& expression) {
    if (expression.form != Form::macro) {
      // The arguments of format() are the one list whose items may differ in type.
      const bool mixed_before = mixed_items_;
      mixed_items_ |= expression.form == Form::call && expression.name == "format";
      for (const ExpressionPtr& operand : expression.operands) check(*operand);
      mixed_items_ = mixed_before;
    }
    expression.type = type_of(expression);
  }

  [[nodiscard]] const Layout& layout() const { return layout_; }

 private:
  TypePtr type_of(Expression& expression) {
    switch (expression.form) {
      case Form::literal:
        return plain(expression.literal.kind);
      case Form::variable:
        return variable(expression);
      case Form::select:
      case Form::index:
        return access(expression);
      case Form::presence:
        access(expression);
        return plain(Kind::boolean);
      case Form::call:
        return call(expression);
      case Form::list:
        return list_of(item_type(expression, 0, 1));
      case Form::map:
        return map_literal(expression);
      case Form::conjunction:
      case Form::disjunction:
        for (const ExpressionPtr& operand : expression.operands)
          expect_kind(*operand, Kind::boolean);
        return plain(Kind::boolean);
      case Form::conditional:
      case Form::fallback:
        return choice(expression);
      case Form::macro:
        break;
    }
    return macro(expression);
  }

  TypePtr variable(Expression& expression) {
    for (std::size_t slot = scope_.size(); slot-- > 0;) {
      if (scope_[slot].name != expression.name) continue;
      if (slot < layout_.reads.size()) layout_.reads[slot] = true;
      expression.slot = slot;
      return scope_[slot].type;
    }
    for (const Kind kind :
         {Kind::null, Kind::boolean, Kind::int64, Kind::uint64, Kind::real, Kind::string,
          Kind::bytes, Kind::list, Kind::map, Kind::optional, Kind::type}) {
      if (kind_name(kind) != expression.name) continue;
      expression.form = Form::literal;
      expression.literal = borrowed(kind_name(kind), Kind::type);
      return plain(Kind::type);
    }
    undeclared(expression);
  }

  static TypePtr selected(Expression& select, const TypePtr& container) {
    if (container->kind == Kind::map || container->kind == Kind::dyn) return element_of(container);
    if (container->kind != Kind::object) {
      throw Mistake(select.offset, fmt::format("type '{}' does not support field selection",
                                               type_name(*container)));
    }
    const auto found = container->fields.find(select.name);
    if (found == container->fields.end()) {
      throw Mistake(select.offset, fmt::format("undefined field '{}'", select.name));
    }
    select.field = &found->second;
    return select.field->type;
  }

  static TypePtr indexed(const Expression& index, const TypePtr& container) {
    const TypePtr key = container->kind == Kind::list ? plain(Kind::int64) : container->key;
    if (container->kind != Kind::dyn && (!key || !common_type(key, index.operands[1]->type))) {
      no_matching_overload(index, index.optional ? "_[?_]" : "_[_]");
    }
    return element_of(container);
  }

  // Once a chain of accesses is optional, it stays so.
  static TypePtr access(Expression& expression) {
    const TypePtr& operand = expression.operands[0]->type;
    const bool chained = operand->kind == Kind::optional;
    const TypePtr& container = chained ? operand->element : operand;
    const TypePtr found = expression.form == Form::index ? indexed(expression, container)
                                                         : selected(expression, container);
    return chained || expression.optional ? optional_of(found) : found;
  }

  static TypePtr call(Expression& call) {
    const auto overloads = find_overloads(call.name);
    if (overloads.empty()) undeclared(call);
    TypePtr result;
    for (const Overload& overload : overloads) {
      Bindings bindings;
      const auto accepts = [&](const TypePtr& parameter, const ExpressionPtr& operand) {
        return bindings.accept(parameter, operand->type);
      };
      if (overload.is_method != call.is_method ||
          !std::ranges::equal(overload.parameters, call.operands, accepts)) {
        continue;
      }
      call.overloads.push_back(&overload);
      const TypePtr own = bindings.fill(overload.result);
      result = result ? common_type(result, own) : own;
      if (!result) result = plain(Kind::dyn);
    }
    if (!result) no_matching_overload(call, call.name);
    try_literal_argument(call);
    return result;
  }

  [[nodiscard]] TypePtr item_type(const Expression& aggregate, std::size_t first,
                                  std::size_t stride) const {
    TypePtr shared;
    for (std::size_t i = first; i < aggregate.operands.size(); i += stride) {
      const Expression& item = *aggregate.operands[i];
      if (item.skip_if_empty) expect_kind(item, Kind::optional);
      const TypePtr type = item.skip_if_empty ? element_of(item.type) : item.type;
      const TypePtr next = shared ? common_type(shared, type) : type;
      if (!next && !mixed_items_) wrong_type(item, *shared, *type);
      shared = next ? next : plain(Kind::dyn);
    }
    return shared ? shared : plain(Kind::dyn);
  }

  [[nodiscard]] TypePtr map_literal(const Expression& map) const {
    const TypePtr key = item_type(map, 0, 2);
    if (key->element) throw Mistake(map.offset, "unsupported map key type: " + type_name(*key));
    return map_of(key, item_type(map, 1, 2));
  }

  static TypePtr choice(const Expression& expression) {
    const TypePtr& first = expression.operands[0]->type;
    const bool conditional = expression.form == Form::conditional;
    TypePtr preferred = conditional ? expression.operands[1]->type : element_of(first);
    if (expression.name == "or") preferred = optional_of(preferred);
    TypePtr type = common_type(preferred, expression.operands.back()->type);
    if (!type || (first->kind != Kind::dyn &&
                  first->kind != (conditional ? Kind::boolean : Kind::optional))) {
      no_matching_overload(expression, expression.name);
    }
    return type;
  }

  // Declares the variables of a macro, and returns the type of its range's keys.
  TypePtr declare(const Expression& macro) {
    const Expression& range = *macro.operands[0];
    const Kind kind = range.type->kind;
    if (macro.macro == Macro::optional_map || macro.macro == Macro::optional_flat_map) {
      expect_kind(range, Kind::optional);
    } else if (macro.macro == Macro::sort_by) {
      expect_kind(range, Kind::list);
    } else if (kind != Kind::list && kind != Kind::map && kind != Kind::dyn) {
      throw Mistake(range.offset, fmt::format("expression of type '{}' cannot be range of a "
                                              "comprehension (must be list, map, or dynamic)",
                                              type_name(*range.type)));
    }
    TypePtr key =
        kind == Kind::map ? range.type->key : plain(kind == Kind::list ? Kind::int64 : Kind::dyn);
    const bool both = macro.bound.size() == 2;
    if (both || kind == Kind::map) scope_.push_back({macro.bound.front(), key});
    if (both || kind != Kind::map) scope_.push_back({macro.bound.back(), element_of(range.type)});
    layout_.slots = std::max(layout_.slots, scope_.size());
    return key;
  }

  TypePtr macro(Expression& macro) {
    check(*macro.operands[0]);
    macro.slot = scope_.size();
    const TypePtr key = declare(macro);
    const TypePtr item = scope_.back().type;
    for (std::size_t i = 1; i < macro.operands.size(); ++i) check(*macro.operands[i]);
    scope_.resize(macro.slot);
    if (macro.operands.size() == 3) expect_kind(*macro.operands[1], Kind::boolean);

    const Expression& body = *macro.operands.back();
    switch (macro.macro) {
      case Macro::to_list:
        return list_of(body.type);
      case Macro::to_map:
        return map_of(key, body.type);
      case Macro::sort_by:
        return list_of(item);
      case Macro::optional_map:
        return optional_of(body.type);
      case Macro::to_entries:
      case Macro::optional_flat_map:
        expect_kind(body, macro.macro == Macro::to_entries ? Kind::map : Kind::optional);
        return body.type;
      default:
        expect_kind(body, Kind::boolean);
        return macro.macro == Macro::filter ? list_of(item) : plain(Kind::boolean);
    }
  }

  std::vector<Variable> scope_;
  Layout layout_;
  bool mixed_items_ = false;
};

}  // namespace

Layout check(Expression& expression, const std::vector<Variable>& variables) {
  Checker checker(variables);
  checker.check(expression);
  return checker.layout();
}

}  // namespace keelson::cel
