// What CEL can see in a drill. No fact holds the value of a Secret, since failures show them.
#include <absl/strings/match.h>
#include <re2/re2.h>

#include "tools/drill/engine/objects.h"
#include "tools/drill/engine/stage.h"
#include "tools/drill/steps/steps.h"

namespace keelson::drill {
namespace {

constexpr size_t max_fact_bytes = size_t{64} << 20;
constexpr std::int64_t keys_a_page = 1000;

// What the first group of `use` matches, if every mention of `fact` is such a use.
std::optional<std::set<std::string>> named_parts(std::string_view expression, const RE2& use,
                                                 const std::string& fact) {
  std::set<std::string> names;
  re2::StringPiece rest(expression.data(), expression.size());
  for (std::string name; RE2::FindAndConsume(&rest, use, &name);) names.insert(name);
  std::string others(expression);
  RE2::GlobalReplace(&others, use, "");
  return absl::StrContains(others, fact) ? std::nullopt : std::optional(std::move(names));
}

void hide_values(Json& secret) {
  secret["metadata"].erase("annotations");  // kubectl keeps a copy of the values there.
  if (!secret.contains("data")) return;
  for (Json& value : secret["data"]) value = "(hidden)";
}

Result<Json> objects_fact(Drill& /*drill*/, const Question& question) {
  static const RE2 use(R"(\bobjects\.([a-z0-9]+)(?:[^(\w]|$))");
  const auto wanted = named_parts(question.expression, use, "objects");
  KEELSON_LET(session, open_session(question.actor));
  Json all = Json::object();
  for (const resource::KindInfo& kind : session.kinds) {
    Json& some = all[kind.type.plural];  // Even if it is not read, so that a typo shows the names.
    if (some.is_null()) some = Json::object();
    if (!kind.preferred || (wanted && !wanted->contains(kind.type.plural))) continue;
    KEELSON_TRY(session.for_each(kind.type, {}, [&](Json object) {
      object["metadata"].erase("managedFields");
      if (kind.type == resource::types::secrets()) hide_values(object);
      const std::string_view ns = resource::namespace_of(object);
      std::string key = ns.empty() || ns == "default" ? "" : fmt::format("{}/", ns);
      key += resource::name_of(object);
      some[key] = std::move(object);
    }));
  }
  return all;
}

Result<> add_keys(Kv& kv, Range range, Json& all, size_t& bytes) {
  for (bool more = true; more;) {
    KEELSON_LET(page, kv.range(range));
    for (const Entry& entry : page.entries) {
      bytes += entry.key.size() + entry.value.size();
      all[text_value(entry.key).get<std::string>()] =
          absl::StrContains(entry.key, "/secrets/") ? Json("(hidden)") : text_value(entry.value);
    }
    if (bytes > max_fact_bytes) {
      return fail(Code::too_large, "there are more than {} MiB; name each one, as keys[\"NAME\"]",
                  max_fact_bytes >> 20);
    }
    more = page.more;
    if (more) range.keys.key = page.entries.back().key + '\0';
    if (!range.revision) range.revision = page.revision;
  }
  return {};
}

Result<Json> keys_fact(Drill& /*drill*/, const Question& question) {
  static const RE2 use(R"(\bkeys\[["']([^"'\\]+)["']\])");
  const auto wanted = named_parts(question.expression, use, "keys");
  KEELSON_LET(kv, question.actor.kv());
  Json all = Json::object();
  size_t bytes = 0;
  if (!wanted) KEELSON_TRY(add_keys(*kv, {KeyRange::all(), keys_a_page}, all, bytes));
  for (const std::string& key : wanted.value_or(std::set<std::string>())) {
    KEELSON_TRY(add_keys(*kv, {{key}}, all, bytes));
  }
  return all;
}

Result<Json> store_fact(Drill& /*drill*/, const Question& question) {
  KEELSON_LET(kv, question.actor.kv());
  KEELSON_LET(found, kv->range({.keys = KeyRange::all(), .count_only = true}));
  return Json{{"revision", found.revision.value}, {"count", found.count}};
}

Result<Json> actors_fact(Drill& drill, const Question& /*question*/) {
  Json all = Json::object();
  for (const Actor* actor : drill.actors()) {
    const std::shared_ptr<Child> child = actor->child();
    const bool running = child && child->running();
    all[actor->name()] = {{"running", running}, {"pid", running ? child->pid() : 0}};
  }
  return all;
}

Result<Json> running_fact(Drill& /*drill*/, const Question& question) {
  Json all = Json::array();
  for (const shim::Identity& process : question.actor.processes()) {
    all.push_back({{"pid", process.pid}, {"command", text_value(command_line_of(process.pid))}});
  }
  return all;
}

Result<Json> load_fact(Drill& drill, const Question& /*question*/) {
  const Load* load = Stage::of(drill).load();
  return Json{{"writes", load == nullptr ? 0 : load->acknowledged()}};
}

}  // namespace

Json text_value(std::string_view bytes) {
  return Json::parse(Json(bytes).dump(-1, ' ', false, Json::error_handler_t::replace));
}

Result<Json> texts_below(const Path& directory) {
  namespace fs = std::filesystem;
  Json all = Json::object();
  size_t bytes = 0;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(directory, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code vanished;
    if (!entry->is_regular_file(vanished)) continue;
    bytes += Files().size(entry->path()).value_or(0);
    if (bytes > max_fact_bytes) {
      return fail(Code::too_large, "they hold more than {} MiB", max_fact_bytes >> 20);
    }
    const Result<std::string> text = Files().read(entry->path());
    const Json name = text_value(entry->path().lexically_relative(directory).native());
    if (text) all[name.get<std::string>()] = text_value(*text);
  }
  if (error) return fail(Code::io, "cannot list {}: {}", directory.string(), error.message());
  return all;
}

void add_facts(Registry& registry) {
  registry.facts["objects"] = objects_fact;
  registry.facts["keys"] = keys_fact;
  registry.facts["store"] = store_fact;
  registry.facts["actors"] = actors_fact;
  registry.facts["running"] = running_fact;
  registry.facts["load"] = load_fact;
  registry.facts["files"] = [](Drill& drill, const Question&) {
    return texts_below(drill.shared());
  };
  registry.facts["saved"] = [](Drill& drill, const Question&) {
    return Result<Json>(drill.saved());
  };
}

}  // namespace keelson::drill
