// The steps that save a state of the store, and the faults that take it back there.
#include <re2/re2.h>

#include <csignal>

#include "api/client/connection.h"
#include "tools/drill/engine/stage.h"
#include "tools/drill/steps/host.h"
#include "tools/drill/steps/public_files.h"
#include "tools/drill/steps/steps.h"

namespace keelson::drill {
namespace {

namespace fs = std::filesystem;

struct Save {
  Path path;          // Of a backup or a copy.
  Revision revision;  // Of a mark.
  std::optional<SavePoint> point;
};

// By actor, then kind and name.
struct Saves {
  std::map<std::string, std::map<std::pair<std::string, std::string>, Save>> all;
  int made = 0;
};

// One of these, in a step that makes it or goes back to it.
struct SaveName {
  std::string actor;
  std::string kind;
  std::string name;

  [[nodiscard]] std::string what() const { return fmt::format("{} of {}", kind, actor); }

  // `oneOf` may have passed over the step that makes it.
  [[nodiscard]] Result<Save> find(Drill& drill) const {
    const auto& saves = drill.state<Saves>().all[actor];
    const auto found = saves.find({kind, name});
    if (found == saves.end()) return fail(Code::not_found, "no {} \"{}\" was made", what(), name);
    return found->second;
  }
};

using Take = Result<> (*)(Stage&, Actor&, Save&);

Step read_save(Arguments& arguments, const std::string& kind, Ability ability, Take take) {
  const SaveName id{arguments.actor("actor", {ability}), kind, arguments.text("as", "latest")};
  arguments.declare(id.what(), id.name);
  return [id, take](Drill& drill) -> Result<> {
    Stage& stage = Stage::of(drill);
    Actor& actor = drill.actor(id.actor);
    auto& saves = drill.state<Saves>();
    Save& save = saves.all[id.actor][{id.kind, id.name}];
    if (save.path.empty()) save.path = drill.lab().path() / fmt::format("save-{}", ++saves.made);
    KEELSON_TRY(Files().remove_all(save.path));

    const Elapsed begin = stage.history().now();
    Load* load = stage.load_on(actor);
    if (load != nullptr) save.point = load->begin_save();
    KEELSON_TRY(take(stage, actor, save));
    if (load != nullptr) load->end_save(*save.point);
    stage.history().record(Span::Kind::step, id.kind,
                           fmt::format("{}: saved as \"{}\"", id.actor, id.name), begin);
    return {};
  };
}

Result<> take_backup(Stage& /*stage*/, Actor& actor, Save& save) {
  if (actor.frozen()) return fail(Code::unavailable, "{} is frozen", actor.name());
  return actor.back_up(save.path);
}

Result<> await_archive(Stage& stage, Actor& actor, Revision revision) {
  static const RE2 gauge(R"((?m)^keelson_archive_revision (\S+)$)");
  if (!actor.running() || actor.frozen()) return {};
  return stage.retry([&]() -> Result<> {
    KEELSON_LET(connection, actor.connection());
    KEELSON_LET(page, connection->http().send({.target = "/metrics"}));
    double shipped = 0;
    if (RE2::PartialMatch(page.body, gauge, &shipped) &&
        shipped >= static_cast<double>(revision.value)) {
      return {};
    }
    return fail(Code::timeout, "revision {} never reaches the archive of {}", revision,
                actor.last_words());
  });
}

// A kill that came at once could otherwise leave an archive that starts after the mark.
Result<> take_mark(Stage& stage, Actor& actor, Save& save) {
  KEELSON_TRY(stage.until_answered(actor, [&]() -> Result<> {
    KEELSON_LET(kv, actor.kv());
    KEELSON_LET(found, kv->range({.keys = {"/"}, .count_only = true}));
    save.revision = found.revision;
    return {};
  }));
  return await_archive(stage, actor, save.revision);
}

// Sockets are left out, as cp and tar leave them out.
Result<> copy_tree(const Path& from, const Path& to) {
  std::error_code error;
  fs::create_directory(to, from, error);
  for (fs::recursive_directory_iterator entry(from, error), end; !error && entry != end;
       entry.increment(error)) {
    const Path target = to / entry->path().lexically_relative(from);
    const fs::file_type type = entry->symlink_status(error).type();
    if (type == fs::file_type::directory) fs::create_directory(target, entry->path(), error);
    if (type == fs::file_type::regular) fs::copy_file(entry->path(), target, error);
    if (type == fs::file_type::symlink) fs::copy_symlink(entry->path(), target, error);
    if (error) break;
  }
  if (error) return fail(Code::io, "cannot copy {}: {}", from.string(), error.message());
  return {};
}

// The machine stands still meanwhile, so the copy is of one instant, like a disk's snapshot.
Result<> take_copy(Stage& /*stage*/, Actor& actor, Save& save) {
  const bool was_frozen = actor.frozen();
  actor.freeze(true);
  Result<> copied = copy_tree(actor.data_dir(), save.path);
  if (!was_frozen) actor.thaw();
  return copied;
}

// `change` leaves the actor stopped on its older data, or for a rewind, running on it.
Result<> go_back(Stage& stage, Actor& actor, const std::string& kind, std::string text,
                 const Setback& setback, absl::FunctionRef<Result<>()> change) {
  Load* load = stage.load_on(actor);
  const auto end = stage.begin_fault(kind, actor.name(), std::move(text));
  if (load != nullptr) load->begin_going_back(setback);
  KEELSON_TRY(change());
  end();
  const Elapsed changed = stage.history().now();
  KEELSON_TRY(actor.start());
  if (load != nullptr) KEELSON_TRY(load->end_going_back());
  KEELSON_TRY(stage.lift({"kill", "stop", "power-loss", "freeze"}, &actor));
  return stage.await_recovery(actor, kind, changed);
}

Step read_restore(Arguments& arguments) {
  const std::string source = arguments.choice("source", {"backup", "archive"});
  const bool from_archive = source == "archive";
  const std::string actor =
      arguments.actor("actor", {from_archive ? Ability::rewind : Ability::backups});
  const bool to_latest = from_archive && !arguments.has("from");
  const SaveName id{actor, from_archive ? "mark" : "backup", arguments.text("from", "latest")};
  if (!to_latest) arguments.use("from", id.what(), id.name);
  const auto max_loss = std::chrono::ceil<std::chrono::milliseconds>(
      to_latest ? arguments.duration("maxLoss", std::chrono::seconds(3)) : Duration{});
  const bool store_lost = arguments.flag("storeLost");
  return [=](Drill& drill) -> Result<> {
    Stage& stage = Stage::of(drill);
    Actor& victim = drill.actor(actor);
    KEELSON_LET(save, to_latest ? Save{} : id.find(drill));
    Words flags;
    if (save.revision) flags.push_back(fmt::format("--revision={}", save.revision));
    if (to_latest) KEELSON_TRY(await_archive(stage, victim, Revision{1}));  // Its first snapshot.
    const std::string text = fmt::format(
        "killed{}, and restored from {}", store_lost ? ", its store lost" : "",
        to_latest ? "the archive"
                  : fmt::format("{} \"{}\"", from_archive ? "the archive at" : source, id.name));
    return go_back(stage, victim, "restore", text, {.to = save.point, .max_loss = max_loss},
                   [&]() -> Result<> {
                     KEELSON_TRY(victim.stop(SIGKILL));
                     if (store_lost) KEELSON_TRY(Files().remove_all(store_path(victim.data_dir())));
                     return victim.restore(from_archive ? archive_of(victim) : save.path, flags);
                   });
  };
}

Step read_copy_back(Arguments& arguments) {
  const SaveName id{arguments.actor("actor", {Ability::backups}), "copy",
                    arguments.text("from", "latest")};
  arguments.use("from", id.what(), id.name);
  return [id](Drill& drill) -> Result<> {
    Actor& actor = drill.actor(id.actor);
    KEELSON_LET(save, id.find(drill));
    return go_back(Stage::of(drill), actor, "copy-back",
                   fmt::format("switched off, and its directory replaced by copy \"{}\"", id.name),
                   {.how = Setback::How::copy, .to = save.point}, [&]() -> Result<> {
                     actor.power_off();
                     remove_public_files(actor.data_dir());
                     KEELSON_TRY(Files().remove_all(actor.data_dir()));
                     return copy_tree(save.path, actor.data_dir());
                   });
  };
}

Step read_rewind(Arguments& arguments) {
  const SaveName id{arguments.actor("actor", {Ability::rewind}), "mark",
                    arguments.text("to", "latest")};
  arguments.use("to", id.what(), id.name);
  return [id](Drill& drill) -> Result<> {
    Stage& stage = Stage::of(drill);
    Actor& actor = drill.actor(id.actor);
    KEELSON_LET(save, id.find(drill));
    KEELSON_TRY(actor.connection());
    return go_back(
        stage, actor, "rewind", fmt::format("rewound to mark \"{}\"", id.name),
        {.how = Setback::How::rewind, .to = save.point}, [&]() -> Result<> {
          KEELSON_TRY(drill.run({drill.keelson(
              {"rewind", "--data-dir", actor.data_dir(), fmt::format("--to={}", save.revision)})}));
          return {};
        });
  };
}

Step read_compact(Arguments& arguments) {
  arguments.need("load", "needs the drill to have a `load`");
  return [](Drill& drill) -> Result<> {
    KEELSON_TRY(drill.retry([&] { return Stage::of(drill).load()->compact(); }));
    drill.say("compacted the history");
    return {};
  };
}

std::function<Step(Arguments&)> saver(const std::string& kind, Ability ability, Take take) {
  return [=](Arguments& arguments) { return read_save(arguments, kind, ability, take); };
}

}  // namespace

void add_past_steps(Registry& registry) {
  registry.steps["backup"] = {"as", saver("backup", Ability::backups, take_backup)};
  registry.steps["copy"] = {"as", saver("copy", Ability::backups, take_copy)};
  registry.steps["mark"] = {"as", saver("mark", Ability::rewind, take_mark)};
  registry.steps["restore"] = {"from", read_restore};
  registry.steps["copyBack"] = {"from", read_copy_back};
  registry.steps["rewind"] = {"to", read_rewind};
  registry.steps["compact"] = {"", read_compact};
}

}  // namespace keelson::drill
