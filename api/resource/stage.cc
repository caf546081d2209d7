#include "api/resource/stage.h"

#include <absl/random/random.h>
#include <absl/time/time.h>

#include <algorithm>

#include "api/resource/codec.h"
#include "api/resource/keys.h"
#include "api/resource/rules.h"
#include "api/resource/wire.h"
#include "api/schema/json_text.h"

namespace keelson::resource {
namespace {

constexpr std::size_t max_remembered_namespaces = 10'000;
constexpr int name_draws = 8;

absl::BitGen& name_randomness() {
  thread_local absl::BitGen generator;
  return generator;
}

std::string random_uid() {
  const auto high = absl::Uniform<std::uint64_t>(name_randomness());
  const auto low = absl::Uniform<std::uint64_t>(name_randomness());
  return fmt::format("{:08x}-{:04x}-4{:03x}-{:04x}-{:012x}", high >> 32, (high >> 16) & 0xffff,
                     high & 0xfff, 0x8000 | (low >> 50), low & 0xffff'ffff'ffff);
}

std::string random_name(std::string_view start) {
  // No vowels, so no words.
  constexpr std::string_view letters = "bcdfghjklmnpqrstvwxz2456789";
  constexpr std::size_t drawn = 5;
  constexpr std::size_t max_size = 63;
  std::string name(start.substr(0, max_size - drawn));
  for (std::size_t i = 0; i < drawn; ++i) {
    name += letters[absl::Uniform<std::size_t>(name_randomness(), 0, letters.size())];
  }
  return name;
}

std::string timestamp_text(WallTime time) {
  const absl::CivilSecond at = absl::ToCivilSecond(absl::FromChrono(time), absl::UTCTimeZone());
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}Z", at.year(), at.month(), at.day(),
                     at.hour(), at.minute(), at.second());
}

tl::unexpected<Status> namespace_terminating(const Ref& ref) {
  Status status = forbidden(ref, fmt::format("unable to create new content in namespace {} because "
                                             "it is being terminated",
                                             ref.ns))
                      .value();
  status.causes.push_back({std::string(cause_namespace_terminating),
                           fmt::format("namespace {} is being terminated", ref.ns),
                           "metadata.namespace"});
  return fail(std::move(status));
}

bool has_part(const Kind& kind, Subresource part) {
  return part == Subresource::none || (part == Subresource::status && kind.info.has_status) ||
         (part == Subresource::scale && kind.info.has_scale) ||
         (part == Subresource::finalize && kind.info.type == types::namespaces());
}

}  // namespace

Revision ActiveNamespaces::find(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  const auto found = revisions_.find(name);
  return found == revisions_.end() ? Revision{} : found->second;
}

void ActiveNamespaces::note(const std::string& name, Revision revision) {
  const std::lock_guard lock(mutex_);
  if (revisions_.size() >= max_remembered_namespaces) revisions_.clear();
  revisions_[name] = revision;
}

Reply<Ref> locate(const Kind& kind, Ref ref, Subresource part) {
  if (!has_part(kind, part)) {
    return refuse(Reason::not_found, fmt::format("{} has no subresource {}",
                                                 ref.type.qualified_name(), wire::name_of(part)));
  }
  if (!kind.info.namespaced) {
    ref.ns.clear();
  } else if (ref.ns.empty()) {
    return refuse(Reason::bad_request,
                  fmt::format(R"({} "{}" needs a namespace)", ref.type.qualified_name(), ref.name));
  } else if (ref.ns.find('/') != std::string::npos) {
    return refuse(Reason::bad_request, "the name of a namespace may not contain '/'");
  }
  return ref;
}

Stage::Stage(Kv& kv, Catalog& catalog, ActiveNamespaces& namespaces, const Checks& checks,
             WallTime now, bool trust_caches)
    : kv_(kv),
      catalog_(catalog),
      namespaces_(namespaces),
      checks_(checks),
      now_(timestamp_text(now)),
      trust_caches_(trust_caches) {}

Reply<> Stage::require_term(Revision term) {
  const std::string key(keys::leader);
  assumed_.emplace(key, term);
  if (trust_caches_) return {};
  KEELSON_LET(latest, kv_.get(key));
  if (latest && latest->mod_revision == term) return {};
  return refuse(Reason::conflict, "the instance that made this write is no longer the leader");
}

Reply<> Stage::add(const Guard& guard) {
  KEELSON_LET(served, resolve(guard.ref.type));
  KEELSON_LET(ref, locate(*served.kind, guard.ref, Subresource::none));
  KEELSON_LET(slot, read(keys::of(ref)));
  if (guard.version && *guard.version != slot->base) {
    return conflict(ref, !slot->base      ? "the object has been deleted"
                         : *guard.version ? "the object has been modified"
                                          : "the object exists");
  }
  if (!guard.uid.empty() && uid_of(schema::parse_text(slot->stored)) != guard.uid) {
    return conflict(ref, fmt::format("there is no such object with the UID {}", guard.uid));
  }
  return {};
}

Reply<> Stage::add(const Write& write) {
  const auto index = static_cast<int>(changes_.size());
  Reply<> outcome = decide_write(write);
  if (!outcome) outcome.error().write_index = index;
  return outcome;
}

void Stage::drop_parsed_objects() {
  for (Change& change : changes_) change.parsed = nullptr;
}

Reply<> Stage::decide_write(const Write& write) {
  KEELSON_LET(served, resolve(write.ref.type));
  const Kind& kind = *served.kind;
  KEELSON_LET(ref, locate(kind, write.ref, write.subresource));
  if (write.verb == Verb::strategic_patch && !kind.is_builtin()) return unknown_patch_type();
  if (write.verb == Verb::create && ref.name.empty()) KEELSON_TRY(generate_name(write, ref));
  KEELSON_LET(slot, read(keys::of(ref)));

  const bool exists = !slot->stored.empty();
  const bool creates =
      write.verb == Verb::create ||
      (!exists && write.subresource == Subresource::none &&
       (write.verb == Verb::apply || (write.verb == Verb::update && kind.rules->update_creates)));
  if (creates) {
    if (!exists && slot->dirty) {
      return refuse(Reason::bad_request, ref,
                    "one commit cannot delete an object and create it again");
    }
    KEELSON_TRY(check_may_create(served, ref));
  } else if (!exists) {
    return not_found(ref);
  }

  Json current;
  if (exists) {
    KEELSON_LET(decoded, decode_stored(kind, slot->stored, Revision{}));
    current = std::move(decoded);
  }
  const std::string uid = creates ? random_uid() : "";
  KEELSON_LET(decision,
              decide(write, {kind, ref, exists ? &current : nullptr, slot->base, now_, uid}));
  if (const auto check = checks_.find(ref.type);
      check != checks_.end() && member(decision.object, "spec") != member(current, "spec")) {
    std::vector<Cause> causes = check->second(decision.object);
    if (!causes.empty())
      return invalid(ref.type.group, kind.info.kind, ref.name, std::move(causes));
  }
  if (ref.type == types::definitions() && decision.effect != Effect::unchanged) {
    if (member(decision.object, "spec", "names") != member(current, "spec", "names")) {
      if (!kv_.is_embedded()) KEELSON_TRY(catalog_.refresh());
      KEELSON_TRY(catalog_.check_names(decision.object));
    }
    writes_definitions_ = true;
    kinds_.clear();
  }
  return record(served.kind, write, *slot, std::move(decision));
}

Reply<> Stage::record(const KindPtr& kind, const Write& write, Slot& slot, Decision decision) {
  Change change{kind, write.subresource, decision.effect, encode_stored(*kind, decision.object)};
  if (change.effect == Effect::updated && change.stored == slot.stored) {
    change.effect = Effect::unchanged;  // Only in fields that the stored version does not have.
  } else if (change.effect == Effect::unchanged && write.verb != Verb::remove &&
             !is_in_storage_version(*kind, slot.stored)) {
    change.effect = Effect::updated;  // This is how objects move to a new storage version.
  }

  // Nothing may stand in the way of deleting an object, or of making it smaller.
  const bool grows = write.verb != Verb::remove && change.stored.size() > slot.stored.size();
  if (grows && change.stored.size() > max_object_bytes) {
    return refuse(Reason::too_large, write.ref,
                  fmt::format("the object takes {} bytes with its managedFields; the limit is {}",
                              change.stored.size(), max_object_bytes));
  }
  staged_bytes_ += change.stored.size();
  if (staged_bytes_ > max_commit_bytes) {
    return refuse(Reason::too_large,
                  fmt::format("the objects of one commit may take {} bytes", max_commit_bytes));
  }

  if (change.effect != Effect::unchanged) {
    slot.stored = change.effect == Effect::deleted ? "" : change.stored;
    slot.dirty = true;
    slot.expires = kind->rules->expires;
    slot.last_change = changes_.size();
    writes_expiring_objects_ |= slot.expires;
  }
  if (kind->has_storage_schema) change.parsed = std::move(decision.object);
  change.warnings = std::move(decision.warnings);
  if (!kind->deprecation_warning.empty()) change.warnings.push_back(kind->deprecation_warning);
  changes_.push_back(std::move(change));
  written_.push_back(&slot);
  return {};
}

Reply<Stage::Slot*> Stage::read(const std::string& key) {
  if (const auto found = slots_.find(key); found != slots_.end()) return &found->second;
  KEELSON_LET(entry, kv_.get(key));
  Slot& slot = slots_[key];
  if (entry) slot = {entry->mod_revision, std::move(entry->value)};
  return &slot;
}

Reply<Served> Stage::resolve(const Type& type) {
  if (const auto found = kinds_.find(type); found != kinds_.end()) return found->second;
  std::string key = keys::of({types::definitions(), {}, type.qualified_name()});
  const auto staged = slots_.find(key);
  const bool is_staged = staged != slots_.end() && staged->second.dirty;
  std::optional<Served> known = trust_caches_ ? catalog_.known(type) : std::nullopt;
  KEELSON_LET(served, is_staged ? resolve_staged(type, staged->second)
                      : known   ? Reply<Served>(std::move(*known))
                                : catalog_.find_latest(type));
  if (served.revision) assumed_.emplace(std::move(key), served.revision);
  return kinds_.emplace(type, std::move(served)).first->second;
}

Reply<Served> Stage::resolve_staged(const Type& type, const Slot& definition) const {
  if (definition.stored.empty()) return no_such_kind(type);
  const Json json = Json::parse(definition.stored);
  KEELSON_LET(kinds, compile_kinds(json, Revision{INT64_MAX}));
  for (KindPtr& kind : kinds) {
    if (kind->info.type == type) return Served{std::move(kind), {}, is_being_deleted(json)};
  }
  return no_such_kind(type);
}

Reply<> Stage::generate_name(const Write& write, Ref& ref) {
  ref.name = name_of(write.body);
  const std::string_view start = text_of(member(write.body, "metadata", "generateName"));
  if (!ref.name.empty() || start.empty()) return {};
  for (int draw = 0; draw < name_draws; ++draw) {
    ref.name = random_name(start);
    KEELSON_LET(slot, read(keys::of(ref)));
    if (slot->stored.empty()) break;
  }
  return {};
}

Reply<> Stage::check_may_create(const Served& served, const Ref& ref) {
  if (served.terminating) {
    return forbidden(ref, "create not allowed while custom resource definition is terminating");
  }
  if (ref.ns.empty()) return {};
  const Ref namespace_ref{types::namespaces(), {}, ref.ns};
  std::string key = keys::of(namespace_ref);
  if (trust_caches_ && !slots_.contains(key)) {
    if (const Revision seen = namespaces_.find(ref.ns)) {
      assumed_.emplace(std::move(key), seen);
      return {};
    }
  }
  KEELSON_LET(slot, read(key));
  const bool gone = slot->stored.empty();
  const bool active = !gone && !is_being_deleted(schema::parse_text(slot->stored));
  if (!slot->dirty) namespaces_.note(ref.ns, active ? slot->base : Revision{});
  if (gone) return not_found(namespace_ref);
  if (!active) return namespace_terminating(ref);
  return {};
}

Txn Stage::take_txn(LeaseId lease, bool dry_run) {
  Txn txn;
  txn.compares.reserve(assumed_.size() + slots_.size());
  const auto guard = [&](const std::string& key, Revision revision) {
    txn.compares.push_back({.keys = {key, {}}, .number = revision.value});
  };
  for (const auto& [key, revision] : assumed_) guard(key, revision);
  for (const auto& [key, slot] : slots_) guard(key, slot.base);
  if (dry_run) return txn;

  // In the order of the writes, which watchers then see.
  std::vector<std::pair<const std::string, Slot>*> dirty;
  for (auto& entry : slots_) {
    if (entry.second.dirty) dirty.push_back(&entry);
  }
  std::ranges::sort(dirty, {}, [](const auto* entry) { return entry->second.last_change; });
  for (auto* const entry : dirty) {
    auto& [key, slot] = *entry;
    if (slot.stored.empty()) {
      txn.success.emplace_back(Erase{.keys = {key, {}}});
    } else {
      txn.success.emplace_back(Put{key, std::move(slot.stored), slot.expires ? lease : LeaseId{}});
    }
  }
  return txn;
}

std::vector<Change> Stage::take_changes(Revision committed) {
  for (std::size_t index = 0; index < changes_.size(); ++index) {
    const Slot& slot = *written_[index];
    Change& change = changes_[index];
    change.revision = slot.dirty && committed ? committed : slot.base;
    if (slot.dirty && slot.last_change > index) {
      // One version of an object has one content: the last.
      change.stored = changes_[slot.last_change].stored;
      change.parsed = nullptr;
    }
  }
  return std::move(changes_);
}

}  // namespace keelson::resource
