// The steps that change objects and keys.
#include "tools/drill/engine/objects.h"
#include "tools/drill/engine/stage.h"
#include "tools/drill/steps/object_change.h"
#include "tools/drill/steps/steps.h"

namespace keelson::drill {
namespace {

Json read_object_name(Arguments& arguments, std::string_view member) {
  const std::string object = arguments.text(member);
  const size_t slash = object.find('/');
  const bool valid = slash != std::string::npos && slash > 0 && slash + 1 < object.size();
  if (!valid && arguments.has(member))
    arguments.refuse(member, "must be KIND/NAME, as in cm/settings");
  return {{"object", object}, {"namespace", arguments.text("namespace", "default")}};
}

Step change_step(Arguments& arguments, Json change, const std::string& verb) {
  const std::string name = arguments.actor("actor", {Ability::objects});
  return [=, change = std::move(change)](Drill& drill) -> Result<> {
    KEELSON_LET(expanded, drill.expand(change, name));
    Actor& actor = drill.actor(name);
    KEELSON_TRY(Stage::of(drill).until_answered(actor, [&]() -> Result<> {
      KEELSON_LET(session, open_session(actor));
      return make_change(session, expanded);
    }));
    drill.say(fmt::format("{} {}", verb, resource::text_of(expanded["object"])));
    return {};
  };
}

Step read_key_change(Arguments& arguments, bool erases) {
  const Words words = {arguments.text("key"), erases ? "" : arguments.text("value")};
  if (words[0].starts_with(LoadOptions().prefix)) arguments.refuse("key", "is one of the load's");
  const std::string name = arguments.actor("actor", {Ability::keys});
  return [=](Drill& drill) -> Result<> {
    KEELSON_LET(given, drill.expand_words(words, name));
    Actor& actor = drill.actor(name);
    KEELSON_TRY(Stage::of(drill).until_answered(actor, [&]() -> Result<> {
      KEELSON_LET(kv, actor.kv());
      KEELSON_TRY(kv->commit(erases ? Txn{}.erase(given[0]) : Txn{}.put(given[0], given[1])));
      return {};
    }));
    drill.say((erases ? "erased " : "put ") + given[0]);
    return {};
  };
}

}  // namespace

Json read_patch(Arguments& arguments, std::string_view member) {
  Json change = read_object_name(arguments, member);
  change["merge"] = arguments.json("merge");
  if (arguments.has("merge") && !change["merge"].is_object()) {
    arguments.refuse("merge", "must be a mapping");
  }
  return change;
}

Json read_deletion(Arguments& arguments, std::string_view member) {
  Json change = read_object_name(arguments, member);
  change["cascade"] = arguments.choice("cascade", {"background", "foreground", "orphan"});
  return change;
}

Result<> make_change(const cli::Session& session, const Json& change) {
  using resource::Propagation;
  KEELSON_LET(subjects, session.subjects({std::string(resource::text_of(change["object"]))}));
  resource::Ref ref = subjects.front().ref();
  if (subjects.front().kind.namespaced) ref.ns = resource::text_of(change["namespace"]);
  if (change.contains("merge")) {
    resource::Write write = resource::Write::patch(ref, change["merge"]);
    write.unknown_fields = resource::UnknownFields::refuse;
    KEELSON_TRY(session.client->write(std::move(write)));
    return {};
  }
  Propagation how = Propagation::background;
  if (change["cascade"] == "foreground") how = Propagation::foreground;
  if (change["cascade"] == "orphan") how = Propagation::orphan;
  KEELSON_TRY(session.client->remove(ref, how));
  return {};
}

void add_object_steps(Registry& registry) {
  registry.steps["apply"] = {"manifests", read_apply};
  registry.steps["patch"] = {"", [](Arguments& arguments) {
                               return change_step(arguments, read_patch(arguments, "object"),
                                                  "patched");
                             }};
  registry.steps["delete"] = {"object", [](Arguments& arguments) {
                                return change_step(arguments, read_deletion(arguments, "object"),
                                                   "deleted");
                              }};
  registry.steps["put"] = {"",
                           [](Arguments& arguments) { return read_key_change(arguments, false); }};
  registry.steps["erase"] = {"key",
                             [](Arguments& arguments) { return read_key_change(arguments, true); }};
}

}  // namespace keelson::drill
