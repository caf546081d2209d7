// api/cel/evaluator.cc: runs a checked expression. Data need not match its declared type, so kinds
// are tested again here.
#include <absl/container/inlined_vector.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "api/cel/functions.h"
#include "api/cel/syntax.h"

namespace keelson::cel {
namespace {

// What to return for a value that is not of the kind needed.
Value unfit(const Value& value) { return value.failed() ? value : no_overload(); }

bool accepts_kinds(const Overload& overload, Args arguments) {
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Kind wanted = overload.parameters[i]->kind;
    if (wanted != arguments[i].kind && wanted != Kind::dyn && wanted != Kind::parameter)
      return false;
  }
  return true;
}

std::optional<std::int64_t> as_index(const Value& key) {
  if (key.kind == Kind::int64) return key.integer();
  if (key.kind == Kind::uint64) return static_cast<std::int64_t>(key.natural());
  if (key.kind == Kind::real && std::abs(key.real()) < 1e15 &&
      std::trunc(key.real()) == key.real()) {
    return static_cast<std::int64_t>(key.real());
  }
  return std::nullopt;
}

class Evaluator {
 public:
  Evaluator(Run& run, std::span<Value> slots) : run_(run), slots_(slots) {}

  Value evaluate(const Expression& expression) {
    if (expression.form == Form::literal) return expression.literal;
    if (!run_.charge(1)) return too_costly();
    switch (expression.form) {
      case Form::variable:
        return slots_[expression.slot];
      case Form::select:
      case Form::presence:
      case Form::index:
        return access(expression);
      case Form::call:
        return call(expression);
      case Form::list:
      case Form::map:
        return aggregate(expression);
      case Form::conjunction:
      case Form::disjunction:
        return logic(expression);
      case Form::conditional:
        return conditional(expression);
      case Form::fallback:
        return fallback(expression);
      default:
        return macro(expression);
    }
  }

 private:
  std::optional<Value> find(const Expression& access, const Value& container, const Value& key) {
    if (access.field != nullptr && container.type == access.operands[0]->type.get() &&
        container.kind == Kind::object) {
      return read_field(run_, container, *access.field);
    }
    if (container.kind == Kind::map || container.kind == Kind::object) {
      return look_up(run_, container, key);
    }
    if (access.form != Form::index) return std::nullopt;
    const auto index = as_index(key);
    if (container.kind != Kind::list || !index) return no_overload();
    if (*index < 0 || static_cast<std::size_t>(*index) >= size_of(container)) return std::nullopt;
    return item_at(run_, container, static_cast<std::size_t>(*index));
  }

  Value access(const Expression& access) {
    Value container = evaluate(*access.operands[0]);
    if (container.failed()) return container;
    const bool chained = container.kind == Kind::optional;
    if (chained && container.held() == nullptr) {
      return access.form == Form::presence ? boolean(false) : nothing();
    }
    if (chained) container = *container.held();
    const bool is_index = access.form == Form::index;
    const Value key = is_index ? evaluate(*access.operands[1]) : borrowed(access.name);
    if (key.failed()) return key;

    const std::optional<Value> found = find(access, container, key);
    if (access.form == Form::presence) return boolean(found.has_value());
    if (chained || access.optional) return found ? run_.something(*found) : nothing();
    if (found) return *found;
    const char* fault =
        is_index && container.kind == Kind::list ? "index out of bounds" : "no such key";
    return run_.fail(fmt::format("{}: {}", fault, to_string(run_, key).text()));
  }

  Value call(const Expression& call) {
    absl::InlinedVector<Value, 2> arguments;
    for (const ExpressionPtr& operand : call.operands) {
      const Value& argument = arguments.emplace_back(evaluate(*operand));
      if (argument.failed()) return argument;
      const auto* text = std::get_if<std::string_view>(&argument.data);
      if (text != nullptr && !run_.charge_text(text->size())) return too_costly();
    }
    for (const Overload* overload : call.overloads) {
      if (accepts_kinds(*overload, arguments)) return overload->implementation(run_, arguments);
    }
    return no_overload();
  }

  // Returns an error if the key is unusable or already there.
  std::optional<Value> add_entry(std::vector<Value>& entries, const Value& key,
                                 const Value& value) {
    if (key.kind != Kind::string && key.kind != Kind::int64 && key.kind != Kind::uint64 &&
        key.kind != Kind::boolean) {
      return error("unsupported key type");
    }
    if (look_up(run_, {Kind::map, nullptr, Items{entries.data(), entries.size()}}, key)) {
      return run_.fail(
          fmt::format("insert failed: key {} already exists", to_string(run_, key).text()));
    }
    entries.insert(entries.end(), {key, value});
    return std::nullopt;
  }

  Value aggregate(const Expression& aggregate) {
    const bool is_map = aggregate.form == Form::map;
    std::vector<Value> items;
    items.reserve(aggregate.operands.size());
    for (std::size_t i = 0; i < aggregate.operands.size(); ++i) {
      const Value key = is_map ? evaluate(*aggregate.operands[i++]) : Value();
      if (key.failed()) return key;
      Value item = evaluate(*aggregate.operands[i]);
      if (item.failed()) return item;
      if (aggregate.operands[i]->skip_if_empty) {
        if (item.kind != Kind::optional) return no_overload();
        if (item.held() == nullptr) continue;
        item = *item.held();
      }
      if (!is_map) {
        items.push_back(item);
      } else if (const auto fault = add_entry(items, key, item)) {
        return *fault;
      }
    }
    return run_.keep(items, is_map ? Kind::map : Kind::list);
  }

  // Takes one more operand of an && (`decisive` is false) or an || into `outcome`, and returns
  // whether the matter is still open. An error counts only if nothing decides.
  static bool weigh(Value& outcome, const Value& operand, bool decisive) {
    if (operand.is(decisive)) {
      outcome = operand;
      return false;
    }
    if (operand.kind != Kind::boolean && !outcome.failed()) outcome = unfit(operand);
    return true;
  }

  Value logic(const Expression& expression) {
    const bool decisive = expression.form == Form::disjunction;
    Value outcome = boolean(!decisive);
    run_.charge(expression.operands.size() / 4);  // literals are otherwise free
    for (const ExpressionPtr& operand : expression.operands) {
      if (!weigh(outcome, evaluate(*operand), decisive)) break;
    }
    return outcome;
  }

  Value conditional(const Expression& expression) {
    const Value condition = evaluate(*expression.operands[0]);
    if (condition.kind != Kind::boolean) return unfit(condition);
    return evaluate(*expression.operands[condition.truth() ? 1 : 2]);
  }

  Value fallback(const Expression& expression) {
    const Value preferred = evaluate(*expression.operands[0]);
    if (preferred.kind != Kind::optional) return unfit(preferred);
    if (preferred.held() == nullptr) return evaluate(*expression.operands[1]);
    return expression.name == "or" ? preferred : *preferred.held();
  }

  // Binds a macro's variables to each entry of `range` in turn, while `step` returns true.
  template <typename Step>
  void loop(const Expression& macro, const Value& range, const Step& step) {
    each_entry(run_, range, [&](const Value& key, const Value& item) {
      const bool both = macro.bound.size() == 2;
      slots_[macro.slot] = both || range.kind == Kind::map ? key : item;
      if (both) slots_[macro.slot + 1] = item;
      return step();
    });
  }

  // Adds the current entry's share to the result of a macro that builds something.
  std::optional<Value> collect(const Expression& macro, std::vector<Value>& results) {
    if (macro.operands.size() == 3) {
      const Value wanted = evaluate(*macro.operands[1]);
      if (wanted.kind != Kind::boolean) return unfit(wanted);
      if (!wanted.truth()) return std::nullopt;
    }
    const Value body = evaluate(*macro.operands.back());
    if (body.failed()) return body;
    std::optional<Value> fault;
    if (macro.macro == Macro::filter || macro.macro == Macro::exists_one) {
      if (body.kind != Kind::boolean) return no_overload();
      if (body.truth()) results.push_back(slots_[macro.slot]);
    } else if (macro.macro == Macro::to_entries) {
      if (body.kind != Kind::map) return no_overload();
      each_entry(run_, body, [&](const Value& key, const Value& value) {
        fault = add_entry(results, key, value);
        return !fault;
      });
    } else {
      if (macro.macro != Macro::to_list) results.push_back(slots_[macro.slot]);
      results.push_back(body);
    }
    return fault;
  }

  Value build(const Expression& macro, const Value& range) {
    std::vector<Value> results;
    std::optional<Value> fault;
    loop(macro, range, [&] {
      fault = collect(macro, results);
      return !fault;
    });
    if (fault) return *fault;
    if (macro.macro == Macro::exists_one) return boolean(results.size() == 1);
    if (macro.macro == Macro::sort_by) return sorted_pairs(run_, results);
    const bool is_map = macro.macro == Macro::to_map || macro.macro == Macro::to_entries;
    return run_.keep(results, is_map ? Kind::map : Kind::list);
  }

  Value macro(const Expression& macro) {
    const Value range = evaluate(*macro.operands[0]);
    const Expression& body = *macro.operands.back();
    if (macro.macro == Macro::optional_map || macro.macro == Macro::optional_flat_map) {
      if (range.kind != Kind::optional) return unfit(range);
      if (range.held() == nullptr) return range;
      slots_[macro.slot] = *range.held();
      return macro.macro == Macro::optional_map ? run_.something(evaluate(body)) : evaluate(body);
    }
    if (range.kind != Kind::list && range.kind != Kind::map) return unfit(range);
    if (macro.macro != Macro::all && macro.macro != Macro::exists) return build(macro, range);
    const bool decisive = macro.macro == Macro::exists;
    Value outcome = boolean(!decisive);
    loop(macro, range, [&] { return weigh(outcome, evaluate(body), decisive); });
    return outcome;
  }

  Run& run_;
  std::span<Value> slots_;
};

}  // namespace

Value evaluate(Run& run, const Expression& expression, std::span<Value> slots) {
  return Evaluator(run, slots).evaluate(expression);
}

}  // namespace keelson::cel
