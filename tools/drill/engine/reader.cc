#include "tools/drill/engine/reader.h"

#include <absl/algorithm/container.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <absl/time/time.h>
#include <re2/re2.h>

#include <array>

#include "tools/client/manifests.h"
#include "tools/client/output.h"
#include "tools/drill/engine/stage.h"

namespace keelson::drill {
namespace {

std::string_view lack_of(Ability ability) {
  constexpr std::array<std::string_view, 6> lacks = {
      "serves no objects", "serves no keys",       "has no store to back up",
      "cannot rewind",     "has no disk to fault", "has no clock to change"};
  return lacks.at(static_cast<size_t>(ability));
}

std::optional<Duration> parse_length(const std::string& text) {
  absl::Duration length;
  const bool valid = absl::ParseDuration(text, &length) && length >= absl::ZeroDuration() &&
                     length <= absl::Hours(24 * 365 * 100);
  return valid ? std::optional(absl::ToChronoMicroseconds(length)) : std::nullopt;
}

// By an inner step, or by a verdict. A server's refusal has causes too, but of other kinds.
bool is_explained(const Error& error) {
  return absl::c_any_of(error.causes, [](const Cause& cause) {
    return cause.reason == "Placed" || cause.reason == "Judged";
  });
}

Step with_place(Step step, std::string place) {
  return [step = std::move(step), place = std::move(place)](Drill& drill) -> Result<> {
    Result<> done = step(drill);
    if (!done && is_explained(done.error())) return done;
    // If an actor has crashed, that is why the step failed.
    if (Result<> sound = Stage::of(drill).check_actors(); !sound) done = std::move(sound);
    if (done) return done;
    return fail({done.error().code, place + done.error().message, {{"Placed"}}});
  };
}

// The NAME of each `saved.NAME` outside quotes, unless `has()` allows for its absence.
std::set<std::string> saved_names_in(std::string source) {
  static const RE2 quoted(R"("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')");
  static const RE2 use(R"((has\(\s*|^|[^.\w])saved\.(\w+)(\(?))");
  RE2::GlobalReplace(&source, quoted, "''");
  std::set<std::string> needed;
  std::set<std::string> optional;
  re2::StringPiece rest(source);
  for (std::string lead, name, call; RE2::FindAndConsume(&rest, use, &lead, &name, &call);) {
    if (call.empty()) (lead.starts_with("has") ? optional : needed).insert(name);
  }
  for (const std::string& name : optional) needed.erase(name);
  return needed;
}

}  // namespace

void Reading::note(int line, std::string_view why) {
  mistakes.emplace(line, fmt::format("{}:{}: {}", file, line, why));
}

Placed Placed::operator[](const std::string& key) const {
  const Json& inner = value.is_array() ? value[std::stoul(key)] : resource::member(value, key);
  const auto found = std::find_if(outline.children.rbegin(), outline.children.rend(),
                                  [&](const yaml::Outline& each) { return each.key == key; });
  return {inner, found == outline.children.rend() ? outline : *found};
}

std::vector<Placed> Placed::items() const {
  std::vector<Placed> items;
  items.reserve(value.size());
  const bool outlined = outline.children.size() == value.size();
  for (size_t i = 0; i < value.size(); ++i) {
    items.push_back({value[i], outlined ? outline.children[i] : outline});
  }
  return items;
}

Duration Interval::draw(Drill& drill) const {
  if (most == least) return least;
  const auto width = static_cast<std::uint64_t>((most - least).count());
  return least + Duration(drill.random()() % (width + 1));
}

Reader::Reader(Reading& reading, const Placed& placed, std::string what, std::string shorthand)
    : reading_(reading), placed_(placed), what_(std::move(what)), shorthand_(std::move(shorthand)) {
  if (!placed_.value.is_object() && !placed_.value.is_null() && shorthand_.empty()) {
    reading_.note(placed_.outline.line, what_ + " must be a mapping");
  }
}

void Reader::finish() {
  if (!placed_.value.is_object()) return;
  for (const auto& [key, value] : placed_.value.items()) {
    if (asked_.contains(key)) continue;
    reading_.note(placed_[key].outline.line,
                  fmt::format("{} has no member \"{}\"; it has {}", what_, cli::escaped(key),
                              asked_.empty() ? "none" : absl::StrJoin(asked_, ", ")));
  }
}

std::optional<Placed> Reader::member(std::string_view name, bool required) {
  asked_.emplace(name);
  const bool is_short = !placed_.value.is_object() && name == shorthand_;
  if (is_short && !placed_.value.is_null()) return placed_;
  if (!resource::member(placed_.value, name).is_null()) return placed_[std::string(name)];
  if (required) reading_.note(placed_.outline.line, fmt::format("{} needs `{}`", what_, name));
  return std::nullopt;
}

std::vector<Placed> Reader::list(std::string_view name, bool required) {
  const std::optional<Placed> found = member(name, required);
  if (!found) return {};
  if (required && found->value == Json::array()) refuse(name, "must not be empty");
  return found->value.is_array() ? found->items() : std::vector{*found};
}

void Reader::refuse(std::string_view name, std::string why) {
  const std::optional<Placed> found = member(name);
  reading_.note((found ? found->outline : placed_.outline).line,
                fmt::format("`{}` of {} {}", name, what_, why));
}

bool Reader::has(std::string_view name) { return member(name).has_value(); }

std::string Reader::word(const Placed& placed, std::string_view name) {
  if (placed.value.is_number_integer()) return placed.value.dump();
  const bool is_text = placed.value.is_string() &&
                       resource::text_of(placed.value).find('\0') == std::string_view::npos;
  if (is_text) return placed.value.get<std::string>();
  reading_.note(placed.outline.line, fmt::format("`{}` of {} must be text{}", name, what_,
                                                 placed.value.is_string() ? " with no zero byte"
                                                                          : "; put it in quotes"));
  return {};
}

std::string Reader::text(std::string_view name, std::optional<std::string> fallback) {
  const std::optional<Placed> found = member(name, !fallback);
  return found ? word(*found, name) : std::move(fallback).value_or("");
}

std::string Reader::choice(std::string_view name, const Words& choices) {
  std::string chosen = text(name, choices.front());
  if (absl::c_linear_search(choices, chosen)) return chosen;
  refuse(name, "must be one of " + absl::StrJoin(choices, ", "));
  return choices.front();
}

Words Reader::words(std::string_view name, std::optional<Words> fallback) {
  if (fallback && !has(name)) return std::move(*fallback);
  Words words;
  for (const Placed& item : list(name, !fallback)) words.push_back(word(item, name));
  return words;
}

std::map<std::string, std::string> Reader::texts(std::string_view name) {
  std::map<std::string, std::string> texts;
  const std::optional<Placed> found = member(name);
  if (found && !found->value.is_object()) refuse(name, "must be a mapping");
  if (!found || !found->value.is_object()) return texts;
  for (const auto& [key, value] : found->value.items()) texts[key] = word((*found)[key], name);
  return texts;
}

bool Reader::flag(std::string_view name, bool fallback) {
  const std::optional<Placed> found = member(name);
  if (found && found->value.is_boolean()) return found->value.get<bool>();
  if (found) refuse(name, "must be true or false");
  return fallback;
}

std::int64_t Reader::number(std::string_view name, std::int64_t least, std::int64_t most,
                            std::optional<std::int64_t> fallback) {
  const std::optional<Placed> found = member(name, !fallback);
  if (!found) return fallback.value_or(least);
  if (found->value.is_number_integer()) {
    const auto given = found->value.get<std::int64_t>();
    if (given >= least && given <= most) return given;
  }
  refuse(name, fmt::format("must be a whole number from {} to {}", least, most));
  return least;
}

Duration Reader::duration(std::string_view name, std::optional<Duration> fallback) {
  const Interval given = interval(name, fallback);
  if (given.least != given.most) refuse(name, "must be one duration, not a range");
  return given.least;
}

Interval Reader::interval(std::string_view name, std::optional<Duration> fallback) {
  const std::optional<Placed> found = member(name, !fallback);
  if (!found) return {fallback.value_or(Duration{})};
  const std::string given(found->value == 0 ? "0" : resource::text_of(found->value));
  const Words ends = absl::StrSplit(given, absl::MaxSplits("..", 1));
  const std::optional<Duration> least = parse_length(ends.front());
  const std::optional<Duration> most = parse_length(ends.back());
  if (least && most && *least <= *most) return {*least, *most};
  refuse(name, "must be a duration with its unit, such as 500ms, 2s or 1h30m");
  return {};
}

Json Reader::json(std::string_view name) {
  const std::optional<Placed> found = member(name, true);
  return found ? found->value : Json();
}

Path Reader::path(std::string_view name) {
  const std::string given = text(name);
  Path path = reading_.folder / given;
  if (!given.empty() && Files().exists(path)) return path;
  if (has(name)) refuse(name, fmt::format("names \"{}\", which does not exist", path.string()));
  return {};
}

void Reader::check_actor(std::string_view name, const std::string& actor,
                         const std::vector<Ability>& needs) {
  const auto role =
      absl::c_find_if(reading_.script.roles, [&](const Role& each) { return each.name == actor; });
  if (role == reading_.script.roles.end()) {
    return refuse(name, fmt::format("names \"{}\", which is no actor", cli::escaped(actor)));
  }
  for (const Ability need : needs) {
    role->used.insert(need);
    if (absl::c_linear_search(role->abilities, need)) continue;
    const auto found = member(name);
    reading_.note((found ? found->outline : placed_.outline).line,
                  fmt::format("{} cannot be done: the actor \"{}\" (of kind {}) {}", what_, actor,
                              role->kind, lack_of(need)));
  }
}

std::string Reader::actor(std::string_view name, const std::vector<Ability>& needs) {
  const std::vector<Role>& roles = reading_.script.roles;
  const auto able = absl::c_find_if(roles, [&](const Role& role) {
    return absl::c_all_of(
        needs, [&](Ability need) { return absl::c_linear_search(role.abilities, need); });
  });
  std::string actor = text(name, (able == roles.end() ? roles.front() : *able).name);
  check_actor(name, actor, needs);
  return actor;
}

Words Reader::actors(std::string_view name, const std::vector<Ability>& needs) {
  if (!has(name)) return {actor(name, needs)};
  Words all = words(name);
  for (const std::string& each : all) check_actor(name, each, needs);
  return all;
}

Condition Reader::condition(std::string_view name) {
  const std::optional<Placed> found = member(name, true);
  if (!found) return {};
  const std::string source = found->value.is_boolean() ? found->value.dump() : word(*found, name);
  if (source.empty() && !found->value.is_string()) return {};
  const Result<Condition> trial = Condition::compile(source, {}, reading_.registry);
  if (!trial) {
    std::ignore = has("actor");
    refuse(name, "is not valid CEL: " + trial.error().message);
    return {};
  }
  if (trial->reads("saved")) {
    for (const std::string& each : saved_names_in(source)) use(name, "saved value", each);
  }
  std::vector<Ability> needs;
  if (trial->reads("objects")) needs.push_back(Ability::objects);
  if (trial->reads("keys") || trial->reads("store")) needs.push_back(Ability::keys);
  return Condition::compile(source, actor("actor", needs), reading_.registry).value_or(Condition());
}

std::optional<Step> Reader::step(const Placed& placed) {
  Words names;
  if (placed.value.is_string()) names.push_back(placed.value.get<std::string>());
  if (placed.value.is_object()) {
    for (const auto& [key, value] : placed.value.items()) {
      if (key != "only") names.push_back(key);
    }
  }
  if (names.size() != 1) {
    reading_.note(placed.outline.line,
                  "a step is one name with its members indented below it, as in `- sleep: 1s`");
    return std::nullopt;
  }
  const std::string& name = names.front();
  const auto kind = reading_.registry.steps.find(name);
  if (kind == reading_.registry.steps.end()) {
    const auto key = [](std::string* out, const auto& each) { *out += each.first; };
    reading_.note(placed.outline.line,
                  fmt::format("there is no step \"{}\"; there are {}", cli::escaped(name),
                              absl::StrJoin(reading_.registry.steps, ", ", key)));
    return std::nullopt;
  }
  if (placed.value.contains("only")) {
    const std::string target =
        Reader(reading_, placed, "a step").choice("only", {"keelson", "etcd"});
    if ((target == "etcd") == reading_.script.options.etcd.empty()) return std::nullopt;
  }
  Reader members(reading_, placed[name], name, kind->second.shorthand);
  Step step = kind->second.read(members);
  members.finish();
  return with_place(std::move(step),
                    fmt::format("{}:{}: {}: ", reading_.file, placed.outline.line, name));
}

std::vector<Step> Reader::steps(std::string_view name) {
  std::vector<Step> steps;
  for (const Placed& item : list(name, true)) {
    if (std::optional<Step> each = step(item)) steps.push_back(std::move(*each));
  }
  return steps;
}

Manifests Reader::manifests() {
  auto all = std::make_shared<std::vector<cli::Manifest>>();
  for (const Placed& item : list("manifests")) {
    const std::string given = word(item, "manifests");
    if (given.empty()) continue;
    auto read = cli::read_manifest_files({.paths = {reading_.folder / given}});
    if (read) absl::c_move(*read, std::back_inserter(*all));
    if (!read) reading_.note(item.outline.line, read.error().message);
  }
  for (const Placed& item : list("objects")) {
    if (!item.value.is_object()) reading_.note(item.outline.line, "an object must be a mapping");
    all->push_back({.config = item.value, .file = reading_.file, .outline = item.outline});
  }
  if (!has("manifests") && !has("objects")) {
    reading_.note(placed_.outline.line, what_ + " needs `objects` or `manifests`");
  }
  reading_.script.manifests.push_back(all);
  return all;
}

void Reader::each(std::string_view name, const std::string& what,
                  absl::FunctionRef<void(Arguments&)> read) {
  for (const Placed& item : list(name, true)) {
    Reader members(reading_, item, what);
    read(members);
    members.finish();
  }
}

void Reader::need(const std::string& what, const std::string& otherwise) {
  if (reading_.declared.contains({what, ""})) return;
  reading_.note(placed_.outline.line, fmt::format("{} {}", what_, otherwise));
}

void Reader::declare(const std::string& what, const std::string& value) {
  reading_.declared.emplace(what, value);
}

void Reader::use(std::string_view name, const std::string& what, const std::string& value) {
  if (reading_.declared.contains({what, value})) return;
  refuse(name,
         fmt::format("names \"{}\", but by then there is no such {}", cli::escaped(value), what));
}

}  // namespace keelson::drill
