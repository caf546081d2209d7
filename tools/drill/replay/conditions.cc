#include "tools/drill/replay/conditions.h"

#include <algorithm>

#include "tools/drill/rehearse/steps.h"
#include "tools/drill/replay/values.h"

namespace keelson::drill {

Result<ReplayConditions> ReplayConditions::compile(const std::vector<std::string>& sources) {
  using cel::Kind;
  const cel::TypePtr text = cel::plain(Kind::string);
  const cel::TypePtr record = cel::map_of(text, cel::plain(Kind::dyn));
  const std::vector<cel::Variable> variables{
      {"revision", cel::plain(Kind::int64)},  {"time", cel::plain(Kind::timestamp)},
      {"changes", cel::list_of(record)},      {"steps", cel::list_of(record)},
      {"objects", cel::map_of(text, record)}, {"keys", cel::map_of(text, text)}};
  ReplayConditions conditions;
  conditions.values_[objects] = conditions.values_[keys] = nlohmann::json::object();
  for (const std::string& source : sources) {
    auto program = cel::Program::compile(source, variables);
    if (!program) return fail(Code::invalid_argument, "in a condition: {}", program.error());
    const Kind result = program->result_type().kind;
    if (result != Kind::boolean && result != Kind::dyn) {
      return fail(Code::invalid_argument, "the condition `{}` is neither true nor false", source);
    }
    conditions.programs_.emplace_back(source, std::move(*program));
  }
  return conditions;
}

void ReplayConditions::add_kind(const std::string& kind) {
  changed_[objects] |= values_[objects].emplace(kind, nlohmann::json::object()).second;
}

void ReplayConditions::set(const std::string& key, const nlohmann::json& value) {
  const std::optional<ObjectPlace> place = place_of(key);
  const Variable variable = place ? objects : keys;
  if (!is_read(variable)) return;
  if (place) add_kind(place->kind);
  nlohmann::json& map = place ? values_[objects][place->kind] : values_[keys];
  const std::string& name = place ? place->name : key;
  if (value.is_null()) {
    map.erase(name);
  } else {
    map[name] = value;
  }
  changed_[variable] = true;
}

Result<std::optional<BrokenCondition>> ReplayConditions::check(const ReplayedRevision& next) {
  changed_[revision] = changed_[time] = changed_[changes] = changed_[steps] = true;
  values_[revision] = next.revision.value;
  if (is_read(time)) values_[time] = format_time(next.time);
  if (is_read(changes)) values_[changes] = changes_document(next.changes);
  if (is_read(steps)) values_[steps] = steps_document(next.steps);
  for (const ReplayedChange& change : next.changes) set(change.key, change.after);

  std::array<const nlohmann::json*, variable_count> arguments{};
  for (size_t index = 0; index < variable_count; ++index) arguments[index] = &values_[index];
  for (const auto& [source, program] : programs_) {
    bool is_due = !held_until_;
    for (size_t index = 0; index < variable_count; ++index) {
      is_due = is_due || (changed_[index] && program.reads(index));
    }
    if (!is_due) continue;
    cel::Budget budget;
    const auto holds = program.test(arguments, budget);
    if (!holds && holds.error().too_costly) {
      return fail(Code::too_large,
                  "at revision {}, the condition `{}` takes too many steps; ask about `changes` "
                  "rather than about everything",
                  next.revision, source);
    }
    if (holds && *holds) continue;
    return BrokenCondition{source, holds ? "" : holds.error().message, held_until_, next};
  }
  changed_.fill(false);
  held_until_ = next.revision;
  return std::nullopt;
}

bool ReplayConditions::is_read(Variable variable) const {
  return std::ranges::any_of(programs_,
                             [&](const auto& named) { return named.second.reads(variable); });
}

nlohmann::json changes_document(const std::vector<ReplayedChange>& changes) {
  nlohmann::json list = nlohmann::json::array();
  for (const ReplayedChange& change : changes) {
    const ObjectPlace place = place_of(change.key).value_or(ObjectPlace{});
    list.push_back({{"action", change.action},
                    {"key", change.key},
                    {"kind", place.kind},
                    {"name", place.name},
                    {"before", change.before},
                    {"after", change.after}});
  }
  return list;
}

}  // namespace keelson::drill
