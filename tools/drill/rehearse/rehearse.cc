#include "tools/drill/rehearse/rehearse.h"

#include "controllers/plane/planner.h"
#include "tools/drill/rehearse/server_node.h"

namespace keelson::drill {
namespace {

Result<SourceKind> check_rehearsal(const RehearsalOptions& options) {
  const Files files;
  KEELSON_LET(kind, kind_of(files, options.source.path));
  if (kind != SourceKind::snapshot && kind != SourceKind::archive) {
    return fail(Code::invalid_argument,
                "{} is neither a backup nor an archive; `keelson backup` makes one of a data "
                "directory",
                options.source.path.string());
  }
  const Path& live = options.plane.data_dir;
  if (!live.empty() && !files.is_directory(live)) {
    return fail(Code::not_found, "there is no data directory {}", live.string());
  }
  return kind;
}

// A live store that is damaged or gone is the very case to rehearse, so that is no failure.
Result<Losses> find_losses(const RehearsalOptions& options, const Rehearsal& rehearsal,
                           const Path& restored) {
  const LossQuery query{restored, rehearsal.backup, options.scratch, options.limit};
  if (!options.plane.data_dir.empty()) return losses_of_live(query, options.plane.data_dir);
  if (rehearsal.kind == SourceKind::archive) return losses_of_archive(query, options.source.path);
  return fail(Code::not_found, "give --data-dir to compare with the live store");
}

// The machine that controllers plan for: the live one, or else the backup's with nothing on it.
Result<PlaneOptions> machine_for(const RehearsalOptions& options, const Path& restored) {
  PlaneOptions machine = options.plane;
  if (!machine.data_dir.empty()) return machine;
  machine.data_dir = restored;
  if (!machine.node_name.empty()) return machine;
  KEELSON_LET(image, open_source({restored}));
  KEELSON_LET(name, server_node_of(*image));
  machine.node_name = std::move(name);
  return machine;
}

}  // namespace

Result<Rehearsal> rehearse(const RehearsalOptions& options) {
  KEELSON_LET(kind, check_rehearsal(options));
  const std::shared_ptr<Clock> clock = system_clock();
  const Path restored = options.scratch / "data";
  Rehearsal rehearsal{.kind = kind};

  auto began = clock->elapsed();
  KEELSON_LET(report,
              restore_from(options.source, {.directory = restored, .progress = options.progress}));
  rehearsal.restore_time = clock->elapsed() - began;
  rehearsal.backup = std::move(report.source);
  rehearsal.keys = report.keys;
  rehearsal.losses = find_losses(options, rehearsal, restored);
  KEELSON_LET(machine, machine_for(options, restored));

  began = clock->elapsed();
  KEELSON_LET(plane, ControlPlane::open({.data_dir = restored,
                                         .processes = options.plane.processes,
                                         .controllers = options.plane.controllers,
                                         .machine_controllers = options.plane.machine_controllers,
                                         .node_name = machine.node_name,
                                         .passive = true}));
  KEELSON_TRY(plane->client().list(resource::types::namespaces()));
  rehearsal.start_time = clock->elapsed() - began;

  KEELSON_LET(planner, make_planner(std::move(machine)));
  KEELSON_TRY(planner->start(plane->client()));
  KEELSON_LET(plan, planner->preview({.everything = true}));
  rehearsal.plan = std::move(plan);
  return rehearsal;
}

}  // namespace keelson::drill
