#include "api/cel/program.h"

#include <absl/container/inlined_vector.h>
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "api/cel/syntax.h"
#include "api/cel/text.h"

namespace keelson::cel {

struct Program::Compiled {
  std::vector<Variable> variables;
  ExpressionPtr tree;
  Layout layout;

  // `finish` turns the result into a T while the run's memory is still there.
  template <typename T, typename Finish>
  tl::expected<T, Failure> run(Arguments arguments, Budget& budget, const Finish& finish) const {
    const std::int64_t allowance = std::min(budget.left, max_cost);
    Run run(allowance);
    run.charge(1);  // or a mere literal could be run without end
    absl::InlinedVector<Value, 6> slots(layout.slots);
    for (std::size_t i = 0; i < variables.size(); ++i) {
      if (layout.reads[i])
        slots[i] = bind(run, variables[i], i < arguments.size() ? arguments[i] : nullptr);
    }
    const Value value = cel::evaluate(run, *tree, {slots.data(), slots.size()});
    auto result =
        value.failed() ? tl::unexpected(Failure{std::string(value.text())}) : finish(run, value);
    budget.left -= allowance - std::max<std::int64_t>(run.left(), 0);
    if (run.spent()) return tl::unexpected(Failure{std::string(too_costly().text()), true});
    return result;
  }

  static Value bind(Run& run, const Variable& variable, const Json* argument) {
    if (argument != nullptr) return from_json(run, *argument, *variable.type);
    if (variable.type->kind == Kind::optional) return nothing();
    return run.fail("no such attribute(s): " + variable.name);
  }
};

namespace {

std::string point_at(std::string_view source, const Mistake& mistake) {
  const std::string_view before = source.substr(0, mistake.offset);
  const std::size_t line_start = before.rfind('\n') + 1;
  const std::size_t column = count_characters(before.substr(line_start));
  const std::string_view line =
      source.substr(line_start, source.find('\n', line_start) - line_start);
  return fmt::format("ERROR: <input>:{}:{}: {}\n | {}\n | {}^",
                     std::ranges::count(before, '\n') + 1, column + 1, mistake.what(), line,
                     std::string(column, '.'));
}

}  // namespace

tl::expected<Program, std::string> Program::compile(std::string_view source,
                                                    const std::vector<Variable>& variables) {
  if (source.size() > max_source_bytes) {
    return tl::unexpected(fmt::format("an expression may have at most {} bytes", max_source_bytes));
  }
  if (!is_utf8(source)) return tl::unexpected(std::string("an expression must be UTF-8"));
  try {
    ExpressionPtr tree = parse(source);
    Layout layout = check(*tree, variables);
    return Program(
        std::make_shared<const Compiled>(Compiled{variables, std::move(tree), std::move(layout)}));
  } catch (const Mistake& mistake) {
    return tl::unexpected(point_at(source, mistake));
  }
}

const Type& Program::result_type() const { return *compiled_->tree->type; }

bool Program::reads(std::size_t variable) const { return compiled_->layout.reads.at(variable); }

tl::expected<Json, Failure> Program::evaluate(Arguments arguments, Budget& budget) const {
  return compiled_->run<Json>(arguments, budget, [](Run& run, const Value& value) {
    return tl::expected<Json, Failure>(tl::in_place, to_json(run, value));
  });
}

tl::expected<bool, Failure> Program::test(Arguments arguments, Budget& budget) const {
  return compiled_->run<bool>(
      arguments, budget, [](Run&, const Value& value) -> tl::expected<bool, Failure> {
        if (value.kind == Kind::boolean) return value.truth();
        return tl::unexpected(
            Failure{fmt::format("expected a bool, got {}", kind_name(value.kind))});
      });
}

}  // namespace keelson::cel
