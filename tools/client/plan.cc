#include "tools/client/plan.h"

#include <absl/algorithm/container.h>

#include <filesystem>
#include <system_error>
#include <utility>

#include "api/resource/wire.h"

namespace keelson::cli {
namespace {

constexpr std::string_view saved_plan_format = "keelson.dev/plan/v1";

Result<controllers::Preview> preview_steps(const Session& session, const Changes& changes) {
  controllers::Proposal proposal;
  for (const Change& change : changes) {
    const Named& object = change.object();
    if (change.prunes()) {
      proposal.deletions.push_back(
          {object.kind.type.api_version(), object.kind.kind, object.ns, object.name});
    } else {
      proposal.objects.push_back(change.result);
    }
  }
  KEELSON_LET(reply, session.connection->post(std::string(controllers::preview_path),
                                              controllers::encode_fields(proposal)));
  return controllers::decode_fields<controllers::Preview>(reply);
}

// Of the object as it was read, a plan keeps only what tells whether it has changed since.
Json saved_change(const Change& change) {
  const Named& object = change.object();
  return {{"kind", resource::wire::encode(std::vector{object.kind})},
          {"namespace", object.ns},
          {"name", object.name},
          {"resourceVersion", resource::resource_version_of(change.live).value},
          {"config", change.manifest.config}};
}

struct SavedPlan {
  std::vector<std::pair<Manifest, Revision>> objects;
  controllers::Preview preview;
};

Result<SavedPlan> decode_saved_plan(const std::string& text) try {
  const Json json = Json::parse(text);
  if (json.at("format") != saved_plan_format) return fail(Code::unsupported, "another format");
  KEELSON_LET(preview, controllers::decode_fields<controllers::Preview>(json.at("preview")));
  SavedPlan plan{.preview = std::move(preview)};
  for (const Json& entry : json.at("changes")) {
    KEELSON_LET(kinds, resource::wire::decode_kinds(entry.at("kind")));
    plan.objects.emplace_back(
        Manifest{.object = {kinds.at(0), entry.at("namespace"), entry.at("name")},
                 .config = entry.at("config")},
        Revision{entry.at("resourceVersion")});
  }
  return plan;
} catch (const std::exception&) {
  return fail(Code::corrupt, "not a plan");
}

tl::unexpected<Error> stale(std::string_view why) {
  return fail(Code::conflict,
              "the plan is stale: {}. Nothing was changed; run `keelson plan` again", why);
}

}  // namespace

std::size_t Plan::count(std::string_view outcome) const {
  return absl::c_count_if(changes,
                          [&](const Change& change) { return change.outcome() == outcome; });
}

std::size_t Plan::blocked_steps() const {
  return absl::c_count_if(preview.steps, [](const auto& step) { return !step.blocked.empty(); });
}

Result<Plan> make_plan(const Session& session, Changes changes) {
  KEELSON_TRY(commit_changes(session, changes, {.dry_run = true}));
  KEELSON_LET(preview, preview_steps(session, changes));
  return Plan{std::move(changes), std::move(preview)};
}

Result<> save_plan(const Plan& plan, const Path& file) {
  // The new file takes the place of the old, which must not happen to a device or a link.
  std::error_code ignored;
  const auto present = std::filesystem::symlink_status(file, ignored);
  if (exists(present) && !is_regular_file(present)) {
    return fail(Code::invalid_argument, "cannot save the plan as {}: that is not a plain file",
                file.string());
  }
  Json changes = Json::array();
  for (const Change& change : plan.changes) changes.push_back(saved_change(change));
  const Json saved = {{"format", saved_plan_format},
                      {"changes", std::move(changes)},
                      {"preview", controllers::encode_fields(plan.preview)}};
  return Files().replace(file, saved.dump() + "\n");
}

Result<Changes> load_current_plan(const Session& session, const Path& file) {
  KEELSON_LET(text, Files().read(file));
  Result<SavedPlan> saved = decode_saved_plan(text);
  if (!saved) {
    return fail(
        Code::invalid_argument,
        "{} is not a plan from this version's `keelson plan --out`. To apply manifests, use -f",
        file.string());
  }
  Changes changes;
  for (auto& [manifest, version] : saved->objects) {
    KEELSON_LET(found, session.client->find(manifest.object.ref()));
    Json live = std::move(found).value_or(Json());
    if (resource::resource_version_of(live) != version) {
      return stale(session.describe(manifest.object) + " has changed since it was made");
    }
    changes.push_back({std::move(manifest), std::move(live)});
  }
  KEELSON_LET(now, make_plan(session, changes));
  if (now.preview.steps != saved->preview.steps)
    return stale("controllers would now take other steps");
  return changes;
}

}  // namespace keelson::cli
