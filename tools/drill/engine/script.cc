#include "tools/drill/engine/script.h"

#include <absl/algorithm/container.h>
#include <absl/strings/str_join.h>
#include <re2/re2.h>

#include "api/recovery/moment.h"
#include "store/archive/source.h"
#include "tools/client/manifests.h"
#include "tools/client/output.h"
#include "tools/drill/engine/objects.h"
#include "tools/drill/engine/reader.h"
#include "tools/drill/engine/variables.h"

namespace keelson::drill {
namespace {

// What a backup holds can make no actor of these kinds run anything, or call anyone.
bool can_be_passive(const Role& role) {
  return absl::c_linear_search(Words{"server", "store", "etcd", "program"}, role.kind);
}

Result<> set_parameters(Script& script, Json& whole) {
  if (const Json& own = resource::member(whole, "parameters"); own.is_object()) {
    script.parameters = own;
  }
  for (const auto& [name, text] : script.options.parameters) {
    if (!script.parameters.contains(name)) {
      return fail(Code::invalid_argument, "the drill {} has no parameter \"{}\"; it has {}",
                  script.name, name, script.parameters.dump());
    }
    const Result<Json> value = yaml::parse_one(text);
    script.parameters[name] = value && !script.parameters[name].is_string() ? *value : Json(text);
  }
  // A name with no end is reported later, with its line.
  std::ignore = substitute(whole, [&](const std::string& name) -> Result<Json> {
    return resource::member(script.parameters, name);
  });
  return {};
}

void check_variables(Reading& reading, const Placed& placed) {
  if (placed.value.is_array()) {
    for (const Placed& item : placed.items()) check_variables(reading, item);
  } else if (placed.value.is_object()) {
    for (const auto& [key, value] : placed.value.items()) check_variables(reading, placed[key]);
  } else {
    Json copy = placed.value;
    const Result<> known =
        substitute(copy, [&](const std::string& name) { return stand_in(reading.script, name); });
    if (!known) reading.note(placed.outline.line, cli::escaped(known.error().message));
  }
}

Role read_role(Reading& reading, Reader& members, std::string_view replaced_by_etcd) {
  static const RE2 valid_name("[a-z0-9]([a-z0-9-]{0,30}[a-z0-9])?");
  Words kinds = {"server"};
  for (const auto& [name, kind] : reading.registry.actors) {
    if (name != "server" && name != "etcd") kinds.push_back(name);
  }
  Role role{.name = members.text("name"), .kind = members.choice("kind", kinds)};
  if (!RE2::FullMatch(role.name, valid_name) || role.name == load_name) {
    members.refuse("name", "must be up to 32 of a-z, 0-9 and -, and not `load`");
  } else if (reading.script.role(role.name) != nullptr) {
    members.refuse("name", "is taken by an earlier actor");
  }
  if (role.kind == replaced_by_etcd) role.kind = "etcd";
  role.abilities = reading.registry.actors.at(role.kind).abilities;
  role.starts = members.flag("start", true);
  return role;
}

// All are named before any is read, so that one may refer to a later one.
void read_roles(Reading& reading, Reader& top) {
  static const Json lone_server = {{"name", "server"}};
  static const yaml::Outline nowhere{.line = 1};
  std::vector<Placed> items = top.list("actors");
  if (items.empty()) items.push_back({lone_server, nowhere});
  if (items.size() > max_actors)
    top.refuse("actors", fmt::format("may have {} at most", max_actors));
  while (items.size() > max_actors) items.pop_back();
  const bool has_store = absl::c_any_of(
      items, [](const Placed& item) { return resource::member(item.value, "kind") == "store"; });
  const std::string_view replaced = has_store ? "store" : "server";

  std::vector<Role>& roles = reading.script.roles;
  std::vector<Reader> readers;
  readers.reserve(items.size());
  for (const Placed& item : items) {
    Reader& members = readers.emplace_back(reading, item, "an actor");
    roles.push_back(
        read_role(reading, members, reading.script.options.etcd.empty() ? "" : replaced));
  }
  for (size_t i = 0; i < roles.size(); ++i) {
    roles[i].make = reading.registry.actors.at(roles[i].kind).read(readers[i]);
    readers[i].finish();
  }
  const bool uses_etcd =
      absl::c_any_of(roles, [](const Role& role) { return role.kind == "etcd"; });
  if (!reading.script.options.etcd.empty() && !uses_etcd) {
    top.refuse("actors", "has no server or store for etcd to stand in for");
  }
}

void read_source(Script& script, Reader& start) {
  const bool is_archive = start.has("archive");
  const char* member = is_archive ? "archive" : "backup";
  if (is_archive && start.has("backup")) start.refuse("backup", "cannot go with `archive`");
  script.source = start.path(member);
  script.source_actor = start.actor("actor", {is_archive ? Ability::rewind : Ability::backups});
  if (script.source.empty()) return;
  script.source = std::filesystem::absolute(script.source);
  // Never a data directory: reading one takes its lock, which would keep its server from starting.
  if (kind_of(Files(), script.source) !=
      (is_archive ? SourceKind::archive : SourceKind::snapshot)) {
    start.refuse(member, is_archive ? "must be the folder of an archive"
                                    : "must be a file from `keelson backup` or etcdctl");
  }
  if (is_archive && start.has("at")) {
    const std::string at = start.text("at");
    const auto moment = recovery::parse_past_moment(at);
    if (!moment) start.refuse("at", "is wrong: " + moment.error().message);
    const bool is_revision = moment && std::holds_alternative<Revision>(*moment);
    script.source_flags = {(is_revision ? "--revision=" : "--time=") + at};
  }
  const auto active = absl::c_find_if_not(script.roles, can_be_passive);
  if (script.is_passive() && active != script.roles.end()) {
    start.refuse(member, fmt::format("holds commands that the actor \"{}\" would run on this "
                                     "machine. If you want that, pass --run-controllers",
                                     active->name));
  }
}

// The start's objects and the load come before the first step.
void check_started(Reading& reading, const Placed& placed, const Words& actors, const char* what) {
  const bool none_starts = absl::c_all_of(actors, [&](const std::string& actor) {
    const Role* role = reading.script.role(actor);
    return role != nullptr && !role->starts;
  });
  if (actors.empty() || !none_starts) return;
  reading.note(placed.outline.line,
               fmt::format("{} needs a running actor, but \"{}\" has `start: false`", what,
                           cli::escaped(actors.front())));
}

void read_start(Reading& reading, const Placed& placed) {
  Reader start(reading, placed, "start");
  if (start.has("backup") || start.has("archive")) read_source(reading.script, start);
  if (start.has("manifests") || start.has("objects")) {
    reading.script.first_apply = read_apply(start);
    check_started(reading, placed, {start.actor("actor", {Ability::objects})}, "start");
  }
  start.finish();
}

void read_load(Reading& reading, const Placed& placed) {
  constexpr std::int64_t max_clients = 64;
  Reader members(reading, placed, "load");
  LoadOptions& load = reading.script.load.emplace();
  const auto read = [&](const char* name, int& value, std::int64_t least, std::int64_t most) {
    value = static_cast<int>(members.number(name, least, most, value));
  };
  read("writers", load.writers, 1, max_clients);
  read("readers", load.readers, 0, max_clients);
  read("watchers", load.watchers, 0, max_clients);
  read("caches", load.caches, 0, max_clients);
  read("keys", load.keys, 2, 10'000);
  read("rate", load.rate, 0, 1'000'000);
  load.value_bytes = static_cast<size_t>(
      members.number("valueBytes", 32, 64 << 10, static_cast<std::int64_t>(load.value_bytes)));
  load.patience = std::chrono::ceil<std::chrono::milliseconds>(
      members.duration("patience", Duration(load.patience)));
  reading.script.load_actors = members.actors("actors", {Ability::keys});
  check_started(reading, placed, reading.script.load_actors, "load");
  members.declare("load", "");
  members.declare("actor", std::string(load_name));
  members.finish();
}

std::vector<Expectation> read_expectations(Reading& reading, Reader& top, const std::string& name) {
  std::vector<Expectation> all;
  for (const Placed& item : top.list(name)) {
    Reader members(reading, item, name, "that");
    all.push_back(read_expectation(members, name != "always"));
    members.finish();
  }
  return all;
}

void read_whole(Reading& reading, const Placed& whole) {
  Script& script = reading.script;
  Reader top(reading, whole, "a drill");
  script.proves = top.text("proves", "");
  if (const auto own = top.member("parameters"); own && !own->value.is_object()) {
    top.refuse("parameters", "must be a mapping of names to their defaults");
  }
  read_roles(reading, top);
  for (const Role& role : script.roles) top.declare("actor", role.name);
  for (const auto& [name, story] : reading.registry.stories) top.declare("story", name);
  if (const auto start = top.member("start")) read_start(reading, *start);
  if (script.options.etcd.empty()) top.declare("test kit", "");
  if (!script.is_passive()) top.declare("controllers", "");
  if (top.has("load") || whole.value.contains("load")) read_load(reading, whole["load"]);
  if (top.has("steps")) script.steps = top.steps("steps");
  script.always = read_expectations(reading, top, "always");
  script.at_end = read_expectations(reading, top, "expect");
  if (!top.has("steps") && script.at_end.empty()) {
    reading.note(whole.outline.line, "a drill needs `steps` or `expect`");
  }
  top.finish();
  check_variables(reading, whole);
}

Result<std::string> read_drill_file(const Path& file) {
  const Files files;
  if (!files.exists(file)) {
    return fail(Code::not_found, "\"{}\" is neither a file nor a drill of `keelson drill list`",
                cli::escaped(file.string()));
  }
  if (files.is_directory(file) || files.size(file).value_or(0) > max_script_bytes) {
    return fail(Code::invalid_argument, "{} must be a file of at most {} MiB", file.string(),
                max_script_bytes >> 20);
  }
  return files.read(file);
}

}  // namespace

const Role* Script::role(std::string_view actor) const {
  const auto found = absl::c_find_if(roles, [&](const Role& role) { return role.name == actor; });
  return found == roles.end() ? nullptr : &*found;
}

Expectation read_expectation(Arguments& arguments, bool waits) {
  Expectation expectation{.condition = arguments.condition("that")};
  if (!expectation.condition.may_be_boolean()) arguments.refuse("that", "must be true or false");
  expectation.claim = arguments.text("says", expectation.condition.source());
  if (waits) {
    expectation.within = arguments.duration("within", default_patience);
    expectation.stays = arguments.duration("for", Duration{});
  }
  return expectation;
}

Result<Script> read_script(const std::string& drill, const Registry& registry,
                           const ScriptOptions& options) {
  const auto built_in = registry.drills.find(drill);
  const bool is_file = built_in == registry.drills.end();
  KEELSON_LET(text, is_file ? read_drill_file(drill) : Result<std::string>(built_in->second));
  Script script{.name = is_file ? Path(drill).stem().string() : drill, .options = options};
  Reading reading{registry, script, cli::escaped(drill), Path(drill).parent_path()};
  if (reading.folder.empty()) reading.folder = ".";

  auto documents = yaml::parse(text);
  if (!documents)
    return fail(Code::invalid_object, "{}", cli::placed_in(reading.file, documents.error()));
  if (documents->size() != 1 || !documents->front().value.is_object()) {
    return fail(Code::invalid_object, "{}:{}: a drill is one YAML document, which is a mapping",
                reading.file, documents->empty() ? 1 : documents->back().outline.line);
  }
  yaml::Document& document = documents->front();
  KEELSON_TRY(set_parameters(script, document.value));
  read_whole(reading, {document.value, document.outline});
  if (reading.mistakes.empty()) return script;
  const auto message = [](std::string* out, const auto& each) { *out += each.second; };
  return fail(Code::invalid_object, "{}", absl::StrJoin(reading.mistakes, "\n", message));
}

}  // namespace keelson::drill
