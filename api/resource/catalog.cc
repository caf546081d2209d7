#include "api/resource/catalog.h"

#include <spdlog/spdlog.h>

#include <set>

#include "api/resource/codec.h"
#include "api/resource/decide.h"
#include "api/resource/keys.h"
#include "api/resource/rules.h"

namespace keelson::resource {
namespace {

constexpr std::chrono::milliseconds follow_retry_pause{200};

KeyRange definition_keys() { return KeyRange::prefix(keys::prefix(types::definitions())); }

}  // namespace

Reply<std::unique_ptr<Catalog>> Catalog::open(Kv& kv, std::vector<Json> builtin) {
  std::unique_ptr<Catalog> catalog(new Catalog(kv));
  for (const Json& definition : core_definitions()) {
    KEELSON_LET(kinds, compile_kinds(definition, Revision{}));
    catalog->builtin_.push_back(kinds.at(0));
  }
  catalog->publish();
  for (Json& definition : builtin) KEELSON_TRY(catalog->add_builtin(std::move(definition)));
  KEELSON_TRY(catalog->refresh());
  catalog->follower_ =
      std::jthread([self = catalog.get()](const std::stop_token& stop) { self->follow(stop); });
  return catalog;
}

Reply<> Catalog::add_builtin(Json definition) {
  Write write = Write::create(types::definitions(), std::move(definition));
  write.manager = "keelson";
  write.unknown_fields = UnknownFields::refuse;
  KEELSON_TRY(normalise_body(write.body));
  const KindPtr kind = known(types::definitions())->kind;
  KEELSON_LET(decision,
              decide(write, {*kind, write.ref, nullptr, {}, "2026-01-01T00:00:00Z", "0"}));
  KEELSON_TRY(check_names(decision.object));
  KEELSON_LET(kinds, compile_kinds(decision.object, Revision{}));
  builtin_.insert(builtin_.end(), kinds.begin(), kinds.end());
  publish();
  return {};
}

std::optional<Served> Catalog::known(const Type& type) const {
  const std::lock_guard lock(served_mutex_);
  const auto found = served_.find(type);
  if (found == served_.end()) return std::nullopt;
  return found->second;
}

Reply<Served> Catalog::find(const Type& type) {
  // Another server may have changed the definition, and said so, before our watch has.
  if (!kv_.is_embedded()) return find_latest(type);
  if (auto served = known(type)) return std::move(*served);
  return find_latest(type);
}

Reply<Served> Catalog::find_latest(const Type& type) {
  if (auto served = known(type)) {
    if (served->kind->is_builtin()) return std::move(*served);
    const std::string key = keys::of({types::definitions(), {}, type.qualified_name()});
    KEELSON_LET(latest, kv_.range({.keys = {key, {}}, .keys_only = true}));
    if (!latest.entries.empty() && latest.entries[0].mod_revision == served->revision) {
      return std::move(*served);
    }
  }
  KEELSON_TRY(refresh());
  if (auto served = known(type)) return std::move(*served);
  return no_such_kind(type);
}

Reply<std::vector<KindPtr>> Catalog::all() {
  KEELSON_TRY(refresh());
  const std::lock_guard lock(served_mutex_);
  std::vector<KindPtr> kinds;
  kinds.reserve(served_.size());
  for (const auto& [type, served] : served_) kinds.push_back(served.kind);
  return kinds;
}

// It compares revisions for equality, never for order, so it is right after going back in time.
Reply<> Catalog::refresh() {
  const std::lock_guard lock(refresh_mutex_);
  KEELSON_LET(listing, kv_.range({.keys = definition_keys(), .keys_only = true}));
  std::map<std::string, Definition> latest;
  bool changed = listing.entries.size() != stored_.size();
  for (const Entry& listed : listing.entries) {
    const auto held = stored_.find(listed.key);
    if (held != stored_.end() && held->second.revision == listed.mod_revision) {
      latest.insert(*held);
      continue;
    }
    changed = true;
    KEELSON_LET(entry, kv_.get(listed.key));
    if (entry) latest.emplace(listed.key, load(*entry));
  }
  if (!changed) return {};

  stored_.swap(latest);
  publish();
  for (auto& [key, earlier] : latest) {
    const auto present = stored_.find(key);
    if (present == stored_.end() || present->second.identity != earlier.identity) {
      earlier.retirement.request_stop();
    }
  }
  return {};
}

Catalog::Definition Catalog::load(const Entry& entry) const {
  const Json json = Json::parse(entry.value, nullptr, false);
  Definition definition{
      entry.mod_revision, is_being_deleted(json),
      std::hash<std::string>()(to_text(member(json, "spec")).append(uid_of(json)))};
  const auto held = stored_.find(entry.key);
  if (held != stored_.end() && held->second.identity == definition.identity) {
    definition.kinds = held->second.kinds;
    definition.retirement = held->second.retirement;
    return definition;
  }
  try {
    auto kinds = compile_kinds(json, entry.mod_revision);
    if (kinds) {
      definition.kinds = std::move(*kinds);
    } else {
      spdlog::error("{} is not served: {}", entry.key, kinds.error().message);
    }
  } catch (const Json::exception& problem) {
    spdlog::error("{} is damaged, and is not served: {}", entry.key, problem.what());
  }
  return definition;
}

void Catalog::publish() {
  std::map<Type, Served> served;
  std::set<std::string> builtin_names;
  for (const KindPtr& kind : builtin_) {
    served.emplace(kind->info.type, Served{kind});
    builtin_names.insert(kind->info.type.qualified_name());
  }
  for (const auto& [key, definition] : stored_) {
    for (const KindPtr& kind : definition.kinds) {
      if (builtin_names.contains(kind->info.type.qualified_name())) continue;
      served.emplace(kind->info.type, Served{kind, definition.revision, definition.terminating,
                                             definition.retirement.get_token()});
    }
  }
  const std::lock_guard lock(served_mutex_);
  served_.swap(served);
}

Reply<> Catalog::check_names(const Json& definition) const {
  const std::string_view group = text_of(member(definition, "spec", "group"));
  const Json& names = member(definition, "spec", "names");
  const auto taken = [&](std::string_view field, std::string_view why) {
    return invalid(
        types::definitions().group, "CustomResourceDefinition", name_of(definition),
        {schema::invalid(fmt::format("spec.names.{}", field), member(names, field), why)});
  };
  const std::lock_guard lock(served_mutex_);
  for (const auto& [type, served] : served_) {
    if (type.group != group) continue;
    if (type.plural == text_of(member(names, "plural"))) {
      if (served.kind->is_builtin()) return taken("plural", "this kind is built in");
      continue;
    }
    const KindInfo& other = served.kind->info;
    std::set<std::string_view> used{type.plural, other.singular, other.kind,
                                    served.kind->list_kind};
    used.insert(other.short_names.begin(), other.short_names.end());
    for (const char* field : {"kind", "listKind", "plural", "singular", "shortNames"}) {
      for (const Json& name : member(names, field)) {
        if (used.contains(text_of(name))) {
          return taken(field, "is already in use by " + type.qualified_name());
        }
      }
    }
  }
  return {};
}

void Catalog::follow(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    const Reply<> outcome = follow_until_failure(stop);
    if (!outcome) spdlog::debug("watching definitions again: {}", outcome.error().message);
    std::unique_lock lock(wake_mutex_);
    wake_.wait_for(lock, stop, follow_retry_pause, [] { return false; });
  }
}

// The events only say when to look: refresh() reads the state itself.
Reply<> Catalog::follow_until_failure(const std::stop_token& stop) {
  KEELSON_LET(watcher, kv_.watch({.keys = definition_keys()}, [this] {
    const std::lock_guard lock(wake_mutex_);
    woken_ = true;
    wake_.notify_one();
  }));
  KEELSON_TRY(refresh());
  while (!stop.stop_requested()) {
    KEELSON_LET(update, watcher->poll());
    if (update.compacted) return refuse(Reason::expired, "the watch fell behind the store");
    if (!update.batches.empty()) KEELSON_TRY(refresh());
    if (update.more) continue;
    std::unique_lock lock(wake_mutex_);
    wake_.wait(lock, stop, [this] { return woken_; });
    woken_ = false;
  }
  return {};
}

}  // namespace keelson::resource
