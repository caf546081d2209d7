#include "api/resource/wire.h"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "api/net/message.h"

namespace keelson::resource::wire {
namespace {

// The names of each enum's values, in its order.
template <std::size_t count>
using Names = std::array<std::string_view, count>;
constexpr Names<7> verb_names{"create",         "update", "jsonPatch", "mergePatch",
                              "strategicPatch", "apply",  "delete"};
constexpr Names<4> subresource_names{"", "status", "scale", "finalize"};
constexpr Names<3> propagation_names{"Background", "Foreground", "Orphan"};
constexpr Names<3> unknown_fields_names{"Warn", "Strict", "Ignore"};
constexpr Names<4> effect_names{"unchanged", "created", "updated", "deleted"};
constexpr Names<4> event_names{"ADDED", "MODIFIED", "DELETED", "BOOKMARK"};

template <typename Enum, std::size_t count>
std::string_view name_in(const Names<count>& names, Enum value) {
  return names.at(static_cast<std::size_t>(value));
}

template <typename Enum, std::size_t count>
std::optional<Enum> value_in(const Names<count>& names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

// Takes the members of one JSON object. It throws std::invalid_argument, which decoded() catches,
// for one that is mistyped or left over: a misspelt precondition must not be dropped in silence.
class Members {
 public:
  Members(Json object, std::string path) : object_(std::move(object)), path_(std::move(path)) {
    if (!object_.is_object()) reject("", "must be an object");
  }

  Json take(const char* name) {
    const auto found = object_.find(name);
    if (found == object_.end()) return {};
    Json value = std::move(*found);
    object_.erase(found);
    return value;
  }

  template <typename T>
  T take(const char* name, T fallback) {
    const Json value = take(name);
    if (value.is_null()) return fallback;
    if (value.type() != Json(fallback).type()) {
      reject(name, fmt::format("must be of type {}", Json(fallback).type_name()));
    }
    return value.get<T>();
  }

  std::string text(const char* name) { return take(name, std::string()); }

  std::vector<Members> objects(const char* name) {
    Json items = take(name);
    if (!items.is_null() && !items.is_array()) reject(name, "must be an array");
    std::vector<Members> result;
    for (Json& item : items) {
      result.emplace_back(std::move(item), fmt::format("{}{}[{}].", path_, name, result.size()));
    }
    return result;
  }

  template <typename Enum, std::size_t count>
  std::optional<Enum> choice(const char* name, const Names<count>& names) {
    const std::string chosen = text(name);
    const auto value = value_in<Enum>(names, chosen);
    if (!value && !chosen.empty()) reject(name, fmt::format(R"(cannot be "{}")", chosen));
    return value;
  }

  std::optional<Revision> version(const char* name) {
    const std::string digits = text(name);
    if (digits.empty()) return std::nullopt;
    const auto parsed = parse_version(digits);
    if (!parsed) reject(name, "must be a resource version");
    return parsed;
  }

  Type type() { return {text("group"), text("version"), text("resource")}; }
  Ref ref() { return {type(), text("namespace"), text("name")}; }

  void expect_no_more() const {
    if (!object_.empty()) reject(object_.begin().key(), "is not a known field");
  }

  [[noreturn]] void reject(std::string_view name, std::string_view why) const {
    throw std::invalid_argument(fmt::format("{}{} {}", path_, name, why));
  }

 private:
  Json object_;
  std::string path_;
};

template <typename Decode>
auto decoded(std::string_view what, Decode decode) -> Reply<decltype(decode())> {
  try {
    return decode();
  } catch (const std::exception& problem) {
    return refuse(Reason::bad_request, fmt::format("cannot read the {}: {}", what, problem.what()));
  }
}

Json type_json(const Type& type) {
  return {{"group", type.group}, {"version", type.version}, {"resource", type.plural}};
}

Json ref_json(const Ref& ref) {
  Json json = type_json(ref.type);
  json["namespace"] = ref.ns;
  json["name"] = ref.name;
  return json;
}

Json write_json(Write write) {
  Json json = ref_json(write.ref);
  json["verb"] = name_in(verb_names, write.verb);
  json["body"] = std::move(write.body);
  json["subresource"] = name_of(write.subresource);
  json["fieldManager"] = write.manager;
  json["force"] = write.force;
  json["fieldValidation"] = name_in(unknown_fields_names, write.unknown_fields);
  if (write.propagation) json["propagationPolicy"] = name_in(propagation_names, *write.propagation);
  if (write.if_version) json["resourceVersion"] = std::to_string(write.if_version->value);
  if (!write.if_uid.empty()) json["uid"] = write.if_uid;
  if (write.needs_version) json["needsVersion"] = true;
  return json;
}

Write take_write(Members& json) {
  const auto verb = json.choice<Verb>("verb", verb_names);
  if (!verb) json.reject("verb", "is required");
  Write write{
      .verb = *verb,
      .ref = json.ref(),
      .body = json.take("body"),
      .subresource = *json.choice<Subresource>("subresource", subresource_names),
      .manager = json.text("fieldManager"),
      .force = json.take("force", false),
      .unknown_fields = json.choice<UnknownFields>("fieldValidation", unknown_fields_names)
                            .value_or(UnknownFields::warn),
      .propagation = json.choice<Propagation>("propagationPolicy", propagation_names),
      .if_version = json.version("resourceVersion"),
      .if_uid = json.text("uid"),
      .needs_version = json.take("needsVersion", false),
  };
  json.expect_no_more();
  return write;
}

}  // namespace

std::string url_path(const Ref& ref, Subresource part) {
  std::string path = ref.type.group.empty() ? "/api" : "/apis";
  const auto add = [&](std::string_view segment) {
    if (!segment.empty()) path += "/" + net::percent_encode(segment);
  };
  add(ref.type.group);
  add(ref.type.version);
  if (!ref.ns.empty()) add("namespaces");
  add(ref.ns);
  add(ref.type.plural);
  add(ref.name);
  add(name_of(part));
  return path;
}

std::string_view name_of(Subresource part) { return name_in(subresource_names, part); }

std::string_view name_of(EventType type) { return name_in(event_names, type); }

std::optional<Subresource> parse_subresource(std::string_view name) {
  return value_in<Subresource>(subresource_names, name);
}

std::optional<Propagation> parse_propagation(std::string_view name) {
  return value_in<Propagation>(propagation_names, name);
}

std::optional<UnknownFields> parse_field_validation(std::string_view name) {
  return value_in<UnknownFields>(unknown_fields_names, name);
}

Json encode(Commit commit) {
  Json json = {{"dryRun", commit.dry_run}};
  if (commit.term) json["term"] = std::to_string(commit.term.value);
  for (Write& write : commit.writes) json["writes"].push_back(write_json(std::move(write)));
  for (const Guard& guard : commit.guards) {
    Json& entry = json["guards"].emplace_back(ref_json(guard.ref));
    if (guard.version) entry["resourceVersion"] = std::to_string(guard.version->value);
    if (!guard.uid.empty()) entry["uid"] = guard.uid;
  }
  return json;
}

Json encode(std::vector<Written> results) {
  Json json = {{"results", Json::array()}};
  for (Written& written : results) {
    Json& entry = json["results"].emplace_back();
    entry["effect"] = name_in(effect_names, written.effect);
    entry["object"] = std::move(written.object);
    entry["resourceVersion"] = std::to_string(written.revision.value);
    entry["warnings"] = written.warnings;
  }
  return json;
}

Json encode(const std::vector<KindInfo>& kinds) {
  Json json = {{"kinds", Json::array()}};
  for (const KindInfo& info : kinds) {
    Json& entry = json["kinds"].emplace_back(type_json(info.type));
    entry.update({{"kind", info.kind},
                  {"singularName", info.singular},
                  {"shortNames", info.short_names},
                  {"categories", info.categories},
                  {"namespaced", info.namespaced},
                  {"preferred", info.preferred},
                  {"status", info.has_status},
                  {"scale", info.has_scale}});
  }
  return json;
}

Reply<Commit> decode_commit(Json json) {
  return decoded("commit", [&] {
    Members top(std::move(json), "");
    Commit commit{.dry_run = top.take("dryRun", false),
                  .term = top.version("term").value_or(Revision{})};
    for (Members& write : top.objects("writes")) commit.writes.push_back(take_write(write));
    for (Members& guard : top.objects("guards")) {
      commit.guards.push_back({guard.ref(), guard.version("resourceVersion"), guard.text("uid")});
      guard.expect_no_more();
    }
    top.expect_no_more();
    return commit;
  });
}

Reply<std::vector<Written>> decode_results(Json json) {
  return decoded("results of a commit", [&] {
    std::vector<Written> results;
    for (Members& entry : Members(std::move(json), "").objects("results")) {
      results.push_back({entry.choice<Effect>("effect", effect_names).value(), entry.take("object"),
                         entry.version("resourceVersion").value(),
                         entry.take("warnings", std::vector<std::string>())});
    }
    return results;
  });
}

Reply<std::vector<KindInfo>> decode_kinds(const Json& json) {
  return decoded("list of kinds", [&] {
    std::vector<KindInfo> kinds;
    for (Members& entry : Members(json, "").objects("kinds")) {
      kinds.push_back({entry.type(), entry.text("kind"), entry.text("singularName"),
                       entry.take("shortNames", std::vector<std::string>()),
                       entry.take("categories", std::vector<std::string>()),
                       entry.take("namespaced", true), entry.take("preferred", true),
                       entry.take("status", false), entry.take("scale", false)});
    }
    return kinds;
  });
}

Reply<List> decode_list(Json json) {
  return decoded("list", [&] {
    return List{.items = std::move(json.at("items").get_ref<Json::array_t&>()),
                .version = resource_version_of(json),
                .continue_token = std::string(text_of(member(json, "metadata", "continue")))};
  });
}

Reply<Event> decode_event(Json json) {
  const std::string_view name = text_of(member(json, "type"));
  if (name == "ERROR") return fail(Status::from_json(member(json, "object")));
  const auto type = value_in<EventType>(event_names, name);
  if (!type || !member(json, "object").is_object()) {
    return refuse(Reason::bad_request,
                  "cannot read the watch event: it needs a type and an object");
  }
  const Revision version = resource_version_of(json["object"]);
  return Event{*type, std::move(json["object"]), version};
}

}  // namespace keelson::resource::wire
