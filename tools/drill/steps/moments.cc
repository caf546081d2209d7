// The step `everyMoment`: plays a story on the test kit, with a mishap at each moment in turn.
#include <absl/strings/str_replace.h>
#include <spdlog/spdlog.h>

#include "controllers/testkit/forwarding_client.h"
#include "controllers/testkit/testbed.h"
#include "tools/client/manifests.h"
#include "tools/drill/engine/objects.h"
#include "tools/drill/engine/stage.h"
#include "tools/drill/steps/object_change.h"
#include "tools/drill/steps/steps.h"

namespace keelson::drill {
namespace {

using controllers::Mishap;
using controllers::Testbed;

Json read_story_change(Arguments& change) {
  if (change.has("delete")) return read_deletion(change, "delete");
  if (change.has("patch")) return read_patch(change, "patch");
  Json objects = Json::array();
  const Manifests manifests = change.manifests();
  for (const cli::Manifest& each : *manifests) objects.push_back(each.config);
  return {{"objects", std::move(objects)}};
}

Step read_every_moment(Arguments& arguments) {
  arguments.need("test kit", "plays on Keelson's own store, so it would prove nothing of etcd");
  Json story = {{"mishap", arguments.choice("mishap", {"crash", "restore"})}};
  const std::string name = arguments.text("story", "");
  if (name.empty()) {
    arguments.each("changes", "a change", [&](Arguments& change) {
      story["changes"].push_back(read_story_change(change));
    });
  } else {
    arguments.use("story", "story", name);
    story["name"] = name;
  }
  const std::string claim = arguments.text(
      "says", fmt::format("{} ends the same after a {} at any moment",
                          name.empty() ? "the story" : name, resource::text_of(story["mishap"])));
  return [story, claim](Drill& drill) -> Result<> {
    const Path file = drill.lab().path() / "story.json";
    KEELSON_LET(expanded, drill.expand(story));
    KEELSON_TRY(Files().replace(file, expanded.dump()));
    Stage& stage = Stage::of(drill);
    const Elapsed begin = stage.history().now();
    KEELSON_LET(output, drill.run({drill.workload(std::string(moments_helper), {file})},
                                  std::chrono::hours(1)));
    KEELSON_LET(text, Files().read(file));
    const Json outcome = Json::parse(text);
    if (outcome.contains("failure")) {
      drill.judge(claim, outcome["failure"].get<std::string>());
      return already_judged();
    }
    const auto moments = outcome.at("moments").get<std::int64_t>();
    stage.history().count("moments", moments);
    stage.history().record(Span::Kind::step, "every-moment",
                           fmt::format("played {} moments: {}", moments, claim), begin);
    stage.give({.name = claim, .summary = fmt::format("at each of {} moments", moments)});
    return {};
  };
}

Result<cli::Session> session_on(Testbed& bed) {
  auto client = std::make_unique<controllers::ForwardingClient>();
  client->forward_to(&bed.client());
  KEELSON_LET(kinds, client->discover());
  return cli::Session{std::make_shared<client::Connection>(nullptr, "default", ""),
                      std::move(client), std::move(kinds)};
}

// Uids, revisions, times and Events differ from play to play, and so may the rest of a status. A
// controller tags its work with uids, so each is replaced by its object's name.
Result<std::string> describe_end(Testbed& bed, const Path& world) {
  KEELSON_LET(session, session_on(bed));
  KEELSON_LET(files, texts_below(world));
  Json end = {{"files", std::move(files)}};
  std::map<std::string, std::string> names;
  for (const resource::KindInfo& kind : session.kinds) {
    const bool matters = kind.preferred && kind.type != resource::types::events();
    if (!matters) continue;
    KEELSON_TRY(session.for_each(kind.type, {}, [&](const Json& object) {
      const std::string identity = cli::name_object(kind, object).identity();
      const std::string quoted = Json(identity).dump();
      names.emplace(resource::uid_of(object),
                    fmt::format("(uid of {})", quoted.substr(1, quoted.size() - 2)));
      Json& shown = end[identity] = Json::object();
      if (resource::is_being_deleted(object)) shown["deleting"] = true;
      if (kind.type != resource::types::definitions() && object.contains("spec")) {
        shown["spec"] = object["spec"];
      }
      if (kind.type == resource::types::config_maps())
        shown["data"] = resource::member(object, "data");
      for (const Json& condition : resource::member(object, "status", "conditions")) {
        shown[std::string(resource::text_of(condition["type"]))] = condition["status"];
      }
    }));
  }
  return Json::parse(absl::StrReplaceAll(end.dump(), names)).dump();  // Sorts the files again.
}

Result<> make_story_change(Testbed& bed, const Json& change) {
  KEELSON_LET(session, session_on(bed));
  if (!change.contains("objects")) return make_change(session, change);
  auto manifests = std::make_shared<std::vector<cli::Manifest>>();
  for (const Json& object : change["objects"]) manifests->push_back({.config = object});
  return apply_manifests(session, manifests, [](const std::string&) { return Json(); });
}

Result<std::string> play_changes(const Registry& registry, const Json& changes, Mishap* mishap) {
  const Path world = std::filesystem::temp_directory_path() / "world";
  KEELSON_TRY(Files().remove_all(world));
  KEELSON_TRY(Files().make_directories(world));
  controllers::TestbedOptions options{.mishap = mishap};
  if (registry.controllers) options.controllers = [&] { return registry.controllers(world); };
  KEELSON_LET(bed, Testbed::open(std::move(options)));
  for (const Json& change : changes) {
    KEELSON_TRY(make_story_change(*bed, change));
    KEELSON_TRY(bed->run_to_rest());
  }
  return describe_end(*bed, world);
}

}  // namespace

// The outcome replaces the story in its file, since controllers may print anything.
Result<int> play_every_moment(const Registry& registry, const Path& file) {
  spdlog::set_level(spdlog::level::err);
  KEELSON_LET(text, Files().read(file));
  const Json story = Json::parse(text);
  const Result<int> moments = controllers::check_every_moment(
      story["mishap"] == "crash" ? Mishap::Kind::crash : Mishap::Kind::restore,
      [&](Mishap* mishap) {
        return story.contains("name") ? registry.stories.at(story["name"])(mishap)
                                      : play_changes(registry, story["changes"], mishap);
      });
  const Json outcome = moments ? Json{{"moments", *moments}}
                               : Json{{"failure", text_value(moments.error().message)}};
  return Files().replace(file, outcome.dump()).map([] { return 0; });
}

void add_moment_step(Registry& registry) {
  registry.steps["everyMoment"] = {"story", read_every_moment};
}

}  // namespace keelson::drill
