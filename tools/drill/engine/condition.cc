#include "tools/drill/engine/condition.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <re2/re2.h>

#include <nlohmann/json.hpp>
#include <set>

#include "api/cel/program.h"
#include "tools/drill/engine/registry.h"

namespace keelson::drill {
namespace {

constexpr size_t max_shown_bytes = 400;

// The paths into facts that `source` spells out, such as `objects.processes["web"].status`. Each is
// given as its ever longer beginnings.
std::vector<Words> paths_in(const std::string& source) {
  static const RE2 word(R"((?:^|[^.\w"'])([A-Za-z_]\w*))");
  static const RE2 selection(R"((\.\w+\(?|\[(?:"[^"]*"|'[^']*'|\d+)\]))");
  std::vector<Words> paths;
  re2::StringPiece rest(source);
  for (std::string root; RE2::FindAndConsume(&rest, word, &root);) {
    Words& path = paths.emplace_back(Words{root});
    for (std::string next; RE2::Consume(&rest, selection, &next) && !next.ends_with('(');) {
      path.push_back(path.back() + next);
    }
  }
  return paths;
}

// A Process may have the value of a Secret in its arguments, though not in its program's path.
void hide_arguments(Json& processes) {
  for (Json& process : processes) {
    auto& command = process["command"].get_ref<std::string&>();
    const size_t space = command.find(' ');
    if (space != std::string::npos) command.replace(space, std::string::npos, " ...");
  }
}

std::string brief(const Json& value) {
  std::string text = value.dump(-1, ' ', true, Json::error_handler_t::replace);
  if (text.size() > max_shown_bytes) text.replace(max_shown_bytes, std::string::npos, "...");
  return text;
}

}  // namespace

struct Condition::Compiled {
  // The facts that the program reads, and null for the rest.
  [[nodiscard]] Result<std::vector<Json>> gather(Drill& drill) const {
    std::vector<Json> values(facts.size());
    for (size_t i = 0; i < facts.size(); ++i) {
      if (!program.reads(i)) continue;
      Result<Json> value = facts[i](drill, {drill.actor(actor), source});
      if (!value) {
        const bool lasting = value.error().code == Code::too_large;
        return fail(lasting ? Code::too_large : Code::unavailable, "cannot read `{}`: {}",
                    variables[i].name, value.error().message);
      }
      values[i] = std::move(*value);
    }
    return values;
  }

  [[nodiscard]] static Result<Json> run(const cel::Program& what, const std::vector<Json>& values) {
    std::vector<const Json*> arguments(values.size());
    std::ranges::transform(values, arguments.begin(), [](const Json& each) { return &each; });
    cel::Budget budget;
    auto result = what.evaluate(arguments, budget);
    if (!result) return fail(Code::failed_precondition, "{}", result.error().message);
    return std::move(*result);
  }

  // For each path, the value at its end, or at the last part of it that exists.
  [[nodiscard]] std::set<std::string> sights(std::vector<Json> values) const {
    for (size_t i = 0; i < values.size(); ++i) {
      if (variables[i].name == "running") hide_arguments(values[i]);
    }
    std::set<std::string> lines;
    for (const Words& path : paths_in(source)) {
      for (size_t length = path.size(); length > 0; --length) {
        const auto part = cel::Program::compile(path[length - 1], variables);
        if (!part) break;
        const Result<Json> value = run(*part, values);
        if (!value) continue;
        Json names = Json::array();
        const bool falls_short = length < path.size() && value->is_object();
        if (falls_short) {
          for (const auto& [key, member] : value->items()) names.push_back(key);
        }
        lines.insert(fmt::format("{} {} {}", path[length - 1], falls_short ? "has only" : "is",
                                 brief(falls_short ? names : *value)));
        break;
      }
    }
    return lines;
  }

  cel::Program program;
  std::string source;
  std::string actor;
  std::vector<cel::Variable> variables;
  std::vector<Fact> facts;
  std::string one_line;
};

Result<Condition> Condition::compile(std::string source, std::string actor,
                                     const Registry& registry) {
  std::vector<cel::Variable> variables;
  std::vector<Fact> facts;
  variables.reserve(registry.facts.size());
  facts.reserve(registry.facts.size());
  for (const auto& [name, fact] : registry.facts) {
    variables.push_back({name});
    facts.push_back(fact);
  }
  auto program = cel::Program::compile(source, variables);
  if (!program) return fail(Code::invalid_argument, "{}", program.error());
  std::string one_line = source;
  std::ranges::replace(one_line, '\n', ' ');
  absl::RemoveExtraAsciiWhitespace(&one_line);
  Condition condition;
  condition.compiled_ = std::make_shared<const Compiled>(
      Compiled{std::move(*program), std::move(source), std::move(actor), std::move(variables),
               std::move(facts), std::move(one_line)});
  return condition;
}

const std::string& Condition::source() const {
  static const std::string none;
  return compiled_ ? compiled_->one_line : none;
}

const std::string& Condition::actor() const { return compiled_->actor; }

bool Condition::may_be_boolean() const {
  const cel::Kind kind = compiled_ ? compiled_->program.result_type().kind : cel::Kind::dyn;
  return kind == cel::Kind::dyn || kind == cel::Kind::boolean;
}

bool Condition::reads(std::string_view fact) const {
  for (size_t i = 0; compiled_ && i < compiled_->variables.size(); ++i) {
    if (compiled_->variables[i].name == fact) return compiled_->program.reads(i);
  }
  return false;
}

Result<Json> Condition::evaluate(Drill& drill) const {
  KEELSON_LET(values, compiled_->gather(drill));
  Result<Json> result = Compiled::run(compiled_->program, values);
  if (!result) return fail(result.error().code, "`{}` fails: {}", source(), result.error().message);
  return result;
}

Result<> Condition::check(Drill& drill) const {
  KEELSON_LET(values, compiled_->gather(drill));
  const Result<Json> result = Compiled::run(compiled_->program, values);
  if (result && *result == true) return {};
  const std::set<std::string> sights = compiled_->sights(std::move(values));
  return fail(Code::failed_precondition, "`{}` {}{}{}", source(),
              result ? "is " + brief(*result) : "fails: " + result.error().message,
              sights.empty() ? "" : "\n", absl::StrJoin(sights, "\n"));
}

}  // namespace keelson::drill
