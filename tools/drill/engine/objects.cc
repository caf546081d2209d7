#include "tools/drill/engine/objects.h"

#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>

#include "controllers/plane/control_plane.h"
#include "tools/client/changes.h"
#include "tools/drill/engine/stage.h"

namespace keelson::drill {
namespace {

Result<cli::Changes> changes_for(const cli::Session& session, const Manifests& manifests,
                                 Lookup lookup, const cli::ManifestOptions& options = {}) {
  std::vector<cli::Manifest> documents = *manifests;
  for (cli::Manifest& each : documents) {
    const Result<> done = substitute(each.config, lookup);
    if (!done) return fail(done.error().code, "{}: {}", each.place(), done.error().message);
  }
  KEELSON_LET(resolved, cli::resolve_manifests(session, std::move(documents), options));
  return cli::prepare_changes(session, {}, std::move(resolved));
}

bool is_holder(const cli::Change& change) {
  const resource::Type& type = change.object().kind.type;
  return type == resource::types::namespaces() || type == resource::types::definitions();
}

// Only namespaces and definitions are stored, since later steps may delete the rest and make it
// anew. A backup may bring more of both.
Result<> try_manifests(const Script& script, const Path& data_dir, const Manifests& manifests) {
  const bool has_backup = !script.source.empty();
  KEELSON_LET(session, cli::Session::open({.data_dir = data_dir}));
  const auto lookup = [&](const std::string& name) { return stand_in(script, name); };
  KEELSON_LET(changes, changes_for(session, manifests, lookup, {.skip_unknown_kinds = has_backup}));
  for (const cli::Change& change : changes) {
    if (!has_backup || change.object().ns.empty()) continue;
    std::ignore = session.client->create(resource::types::namespaces(),
                                         {{"metadata", {{"name", change.object().ns}}}});
  }
  cli::Changes holders;
  std::ranges::copy_if(changes, std::back_inserter(holders), is_holder);
  std::erase_if(changes, is_holder);
  // One that an earlier step made differently is no mistake.
  std::erase_if(holders, [](const cli::Change& change) { return !change.live.is_null(); });
  if (!holders.empty()) KEELSON_TRY(cli::commit_changes(session, holders, {}));
  if (!changes.empty()) KEELSON_TRY(cli::commit_changes(session, changes, {.dry_run = true}));
  return {};
}

}  // namespace

Result<cli::Session> open_session(Actor& actor) {
  KEELSON_TRY(actor.connection());
  return cli::Session::open({.data_dir = actor.data_dir()});
}

Result<> apply_manifests(const cli::Session& session, const Manifests& manifests, Lookup lookup) {
  KEELSON_LET(changes, changes_for(session, manifests, lookup));
  return cli::commit_changes(session, changes, {});
}

Step read_apply(Arguments& arguments) {
  const Manifests manifests = arguments.manifests();
  const std::string actor = arguments.actor("actor", {Ability::objects});
  return [manifests, actor](Drill& drill) -> Result<> {
    Stage& stage = Stage::of(drill);
    const auto lookup = [&](const std::string& name) { return stage.variable(name, actor); };
    KEELSON_TRY(stage.until_answered(drill.actor(actor), [&]() -> Result<> {
      KEELSON_LET(session, open_session(drill.actor(actor)));
      return apply_manifests(session, manifests, lookup);
    }));
    const Json& first = manifests->front().config;
    const size_t more = manifests->size() - 1;
    drill.say(fmt::format("applied {} {}{}", resource::text_of(resource::member(first, "kind")),
                          resource::name_of(first),
                          more == 0 ? "" : fmt::format(" and {} more", more)));
    return {};
  };
}

Result<> check_objects(const Script& script, const Registry& registry) {
  if (script.manifests.empty()) return {};
  KEELSON_LET(lab, Lab::open());
  PlaneOptions options{.data_dir = lab->path() / "data", .passive = true};
  if (registry.controllers) options.controllers = registry.controllers(lab->path() / "tmp");
  KEELSON_LET(plane, ControlPlane::open(options));
  Words mistakes;
  for (const Manifests& manifests : script.manifests) {
    const Result<> tried = try_manifests(script, options.data_dir, manifests);
    if (tried) continue;
    mistakes.emplace_back(absl::StripSuffix(tried.error().message, "\nNothing was changed."));
  }
  if (mistakes.empty()) return {};
  return fail(Code::invalid_object, "{}", absl::StrJoin(mistakes, "\n"));
}

}  // namespace keelson::drill
