#include "tools/client/changes.h"

#include <absl/algorithm/container.h>

#include <set>
#include <utility>

#include "tools/client/output.h"
#include "tools/client/record.h"

namespace keelson::cli {
namespace {

bool is_served(const Session& session, const Named& object) {
  return absl::c_any_of(
      session.kinds, [&](const resource::KindInfo& kind) { return kind.type == object.kind.type; });
}

Result<Change> prepare(const Session& session, const ChangeFlags& flags, Manifest manifest) {
  // A file saved from `get -o yaml` has these, which only the server may set.
  for (const char* name : {"managedFields", "creationTimestamp", "generation", "selfLink"}) {
    manifest.config["metadata"].erase(name);
  }
  const Named& object = manifest.object;
  attach_record(object,
                {.file = flags.set.empty() ? manifest.source : "",
                 .set = flags.set,
                 .implied_ns = manifest.names_its_namespace ? "" : object.ns,
                 .config = declared_part(object, manifest.config)},
                manifest.config);
  KEELSON_LET(live, session.client->find(object.ref()));
  return Change{std::move(manifest), std::move(live).value_or(Json())};
}

bool came_from_inputs(const Session& session, const ChangeFlags& flags, const Record& record) {
  if (!record.implied_ns.empty() && record.implied_ns != session.connection->ns()) return false;
  if (!flags.set.empty()) return record.set == flags.set;
  return !record.file.empty() && flags.inputs.cover(record.file);
}

Result<Changes> find_leftovers(const Session& session, const ChangeFlags& flags,
                               const Changes& kept) {
  std::set<std::string> declared;
  for (const Change& change : kept) declared.insert(change.object().identity());
  Changes leftovers;
  for (const resource::KindInfo& kind : session.kinds) {
    if (!kind.preferred) continue;
    KEELSON_TRY(session.for_each(kind.type, {}, [&](Json live) {
      const Named object = name_object(kind, live);
      if (declared.contains(object.identity()) || resource::is_being_deleted(live)) return;
      const std::optional<Record> record = read_record(object, live);
      if (record && came_from_inputs(session, flags, *record)) {
        leftovers.push_back({{.object = object}, std::move(live)});
      }
    }));
  }
  return leftovers;
}

// Deleting a namespace or a definition deletes all that it holds.
Result<> check_prune_spares(const Named& pruned, const Changes& kept) {
  const bool is_namespace = pruned.kind.type == resource::types::namespaces();
  if (!is_namespace && pruned.kind.type != resource::types::definitions()) return {};
  for (const Change& change : kept) {
    const Named& object = change.object();
    if (pruned.name != (is_namespace ? object.ns : object.kind.type.qualified_name())) continue;
    return fail(Code::invalid_object,
                "{}: pruning {} would delete {} too. Declare it again, or leave out --prune",
                change.manifest.place(), pruned.label(), object.label());
  }
  return {};
}

resource::Write write_for(const Change& change) {
  if (change.prunes()) {
    resource::Write write =
        resource::Write::remove(change.object().ref(), resource::Propagation::background);
    write.if_uid = resource::uid_of(change.live);
    return write;
  }
  // The files win over whoever changed their fields meanwhile; `plan` shows where that happens.
  resource::Write write = resource::Write::apply(change.object().kind.type, change.manifest.config,
                                                 std::string(apply_manager), /*force=*/true);
  write.unknown_fields = resource::UnknownFields::refuse;
  return write;
}

Error locate(const Session& session, const resource::Status& refusal, const Changes& changes) {
  const auto index = static_cast<std::size_t>(refusal.write_index);
  if (refusal.write_index < 0 || index >= changes.size()) return refusal;
  const Manifest& manifest = changes[index].manifest;
  const auto line = [&](std::string_view field, std::string_view why) {
    const std::string place = manifest.file.empty() ? "" : manifest.place(field) + ": ";
    return fmt::format("{}{}: {}\n", place, session.describe(manifest.object), escaped(why));
  };
  std::string text;
  for (const Cause& cause : refusal.causes) {
    const bool has_field = !cause.field.empty() && cause.field != "<nil>";
    text += line(cause.field, has_field ? cause.field + ": " + cause.message : cause.message);
  }
  if (text.empty())
    text = line(refusal.kind == "namespaces" ? "metadata.namespace" : "", refusal.message);
  return {Code::invalid_object, text + "Nothing was changed.", {}};
}

}  // namespace

std::string_view Change::outcome() const {
  if (prunes()) return "pruned";
  if (live.is_null()) return "created";
  return declared_part(object(), live) == declared_part(object(), result) ? "unchanged"
                                                                          : "configured";
}

Json Change::summary() const {
  Json summary = object().to_json();
  summary["outcome"] = outcome();
  return summary;
}

Result<Changes> gather_changes(const Session& session, const ChangeFlags& flags) {
  if (flags.prune && flags.set.empty() && absl::c_linear_search(flags.inputs.paths, "-")) {
    return fail(
        Code::invalid_argument,
        "to prune what came from standard input, name it with --set NAME each time you apply it");
  }
  KEELSON_LET(manifests, read_manifests(session, flags.inputs, {.required_ns = flags.target.ns}));
  return prepare_changes(session, flags, std::move(manifests));
}

Result<Changes> prepare_changes(const Session& session, const ChangeFlags& flags,
                                std::vector<Manifest> manifests) {
  if (manifests.size() > resource::max_commit_objects) {
    return fail(Code::too_large,
                "the files hold {} objects, and one apply takes {}; apply them in parts",
                manifests.size(), resource::max_commit_objects);
  }
  Changes changes;
  for (Manifest& manifest : manifests) {
    KEELSON_LET(change, prepare(session, flags, std::move(manifest)));
    changes.push_back(std::move(change));
  }
  if (!flags.prune) return changes;
  KEELSON_LET(leftovers, find_leftovers(session, flags, changes));
  for (const Change& leftover : leftovers)
    KEELSON_TRY(check_prune_spares(leftover.object(), changes));
  absl::c_move(leftovers, std::back_inserter(changes));
  return changes;
}

Result<> commit_changes(const Session& session, Changes& changes, CommitMode mode) {
  resource::Commit commit{.dry_run = mode.dry_run};
  for (const Change& change : changes) {
    commit.writes.push_back(write_for(change));
    // A kind that this commit defines has no objects yet, and its definition is guarded.
    if (mode.as_read && is_served(session, change.object())) {
      commit.guards.push_back({change.object().ref(), resource::resource_version_of(change.live)});
    }
  }
  auto written = session.client->commit(std::move(commit));
  if (!written) return fail(locate(session, written.error(), changes));
  for (std::size_t i = 0; i < changes.size(); ++i) {
    Change& change = changes[i];
    resource::Written& outcome = written->at(i);
    change.result = std::move(outcome.object);
    if (outcome.effect == resource::Effect::created) change.live = nullptr;
    if (outcome.effect == resource::Effect::unchanged) change.live = change.result;
    if (change.prunes()) continue;
    if (resource::is_being_deleted(change.result)) {
      outcome.warnings.emplace_back("it is being deleted; apply it again once it is gone");
    }
    for (const std::string& warning : outcome.warnings) {
      note(fmt::format("warning: {}: {}", session.describe(change.object()), warning));
    }
  }
  return {};
}

}  // namespace keelson::cli
