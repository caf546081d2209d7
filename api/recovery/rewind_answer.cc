#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <tuple>

#include "api/recovery/answers.h"
#include "api/recovery/lines.h"
#include "api/resource/keys.h"
#include "store/archive/reader.h"

namespace keelson::recovery {
namespace {

using Action = RewindStep::Action;

// Leadership and fencing: Lease objects, ours and kube-apiserver's, fencing tokens, and Nodes. Also
// the leader and credentials of instances that keep their state here.
constexpr std::array<std::string_view, 5> never_rewound = {
    resource::keys::leases, resource::keys::cluster, "/registry/leases/", "/keelson/fencing/",
    "/keelson/resources/keelson.dev/nodes/"};

const char* name_of(Action action) {
  if (action == Action::erase) return "delete";
  return action == Action::create ? "create" : "update";
}

Result<RewindPlan> plan_from_history(const Store& store, const Moment& to,
                                     const RewindScope& scope) {
  const auto* named = std::get_if<Revision>(&to);
  KEELSON_LET(target, named ? Result<Revision>(*named) : store.revision_at(std::get<Time>(to)));
  return plan_rewind(store, target, scope);
}

Result<RewindPlan> plan_from_archive(const Store& store, Archiver* archiver, const Path& archive,
                                     const Moment& to, const RewindScope& scope) {
  if (archiver == nullptr) {
    return fail(Code::compacted,
                "the store no longer has that point in its history, and has no archive; see what "
                "it has with `keelson history`, or restore a backup");
  }
  const Result<> flushed = archiver->flush();
  auto past = open_archive(archive, {.at = to, .files = store.options().files});
  // An archive that is behind would give its last state for any later time.
  if (past && !flushed && std::holds_alternative<Time>(to) &&
      (*past)->info().revision >= (*past)->info().highest) {
    past = fail(Code::unavailable, "the archive may not have it yet: {}", flushed.error().message);
  }
  if (!past) {
    return fail(past.error().code, "the store no longer has that point in its history, and {}",
                past.error().message);
  }
  if ((*past)->info().store_id != store.status().store_id) {
    return fail(Code::permission_denied, "the archive in {} belongs to another store",
                archive.string());
  }
  return plan_rewind(store, **past, scope);
}

Result<> show_plan(const RewindRequest& request, const RewindPlan& plan, bool from_archive,
                   const LineSink& sink) {
  const size_t shown = std::min(request.limit == 0 ? SIZE_MAX : request.limit, plan.steps.size());
  Line head = {{"type", "plan"},
               {"target", plan.target.value},
               {"present", plan.present->revision().value},
               {"source", from_archive ? "archive" : "history"},
               {"left_alone", plan.left_alone},
               {"omitted", plan.steps.size() - shown}};
  for (const Action action : {Action::create, Action::update, Action::erase}) {
    head[name_of(action)] = std::ranges::count(plan.steps, action, &RewindStep::action);
  }
  KEELSON_TRY(sink(head));
  for (size_t index = 0; index < shown; ++index) {
    const RewindStep& step = plan.steps[index];
    Line line = {{"type", "change"}, {"action", name_of(step.action)}};
    put_bytes(line, "key", step.key);
    KEELSON_LET(now, plan.present->range({.keys = {step.key}}));
    for (const Entry& entry : now.entries) {
      put_value(line, "before", step.key, entry.value, request.show_secrets);
    }
    if (step.action != Action::erase) {
      put_value(line, "after", step.key, step.value, request.show_secrets);
    }
    KEELSON_TRY(sink(line));
  }
  return {};
}

}  // namespace

Result<> answer_rewind(const RewindRequest& request, Store& store, Archiver* archiver,
                       const RecoveryOptions& options, const LineSink& sink) {
  RewindScope scope{request.prefix, request.keep};
  scope.kept.insert(scope.kept.end(), never_rewound.begin(), never_rewound.end());
  auto plan = plan_from_history(store, request.to, scope);
  const bool from_archive = !plan && plan.error().code == Code::compacted;
  if (from_archive)
    plan = plan_from_archive(store, archiver, options.archive.directory, request.to, scope);
  KEELSON_TRY(plan);
  KEELSON_TRY(show_plan(request, *plan, from_archive, sink));
  if (request.dry_run) return {};

  spdlog::info("rewinding {} keys from revision {} to revision {}", plan->steps.size(),
               plan->present->revision(), plan->target);
  const auto report = [&](std::string_view stage, uint64_t done, uint64_t total) {
    std::ignore = sink({{"type", "progress"}, {"stage", stage}, {"done", done}, {"total", total}});
  };
  if (options.around_rewind) options.around_rewind(true);
  const Result<Rewound> rewound = apply_rewind(store, *plan, report);
  if (options.around_rewind) options.around_rewind(false);
  KEELSON_TRY(rewound);
  return sink(
      {{"type", "done"}, {"undo", rewound->before.value}, {"revision", rewound->after.value}});
}

}  // namespace keelson::recovery
