// tools/drill/replay/replay.h: feeds an archive's history through a scratch store and the
// controllers' planners. docs/rehearsal.md is the manual.
//
// No controller runs: they only plan. No revision costs more for the history before it.
#pragma once
#include <nlohmann/json.hpp>

#include "controllers/plane/control_plane.h"
#include "controllers/runtime/preview.h"
#include "store/backup/image.h"

namespace keelson::drill {

// One key's change. Nothing in it is secret.
struct ReplayedChange {
  std::string action;  // "create", "update" or "delete".
  std::string key;
  // An object, the text of any other value, or null if there is none.
  nlohmann::json before;
  nlohmann::json after;
};

struct ReplayedRevision {
  Revision revision;
  Time time;
  std::vector<ReplayedChange> changes;
  std::vector<controllers::PlannedStep> steps;  // That controllers plan on seeing the changes.
};

struct ReplayOptions {
  Path archive;
  Path scratch;                // An empty directory.
  std::optional<Moment> from;  // The state to start from. Otherwise the start of the timeline.
  std::optional<Moment> to;    // Otherwise its end. With neither, it is the latest timeline.
  std::vector<std::string> conditions;  // In CEL.
  bool plans = true;
  PlaneOptions plane;  // For an embedder's controllers. Its `data_dir` is not used.
  // Called after each revision. False ends the replay there.
  std::function<bool(const ReplayedRevision&)> on_revision;
  Progress progress;
};

struct BrokenCondition {
  std::string condition;
  std::string why;      // Empty if it was simply false.
  Revision held_until;  // The revision before. Zero if it never held.
  ReplayedRevision at;
};

struct ReplayOutcome {
  Revision from;
  Revision reached;
  int64_t revisions = 0;
  int64_t changes = 0;
  int64_t steps = 0;
  int64_t keys = 0;                       // At the end, all of them as recorded.
  int64_t snapshots = 0;                  // Along the way, each equal to the replayed state.
  std::optional<BrokenCondition> broken;  // It stopped there.
};

// `corrupt` if the replayed state differs from the recorded one.
[[nodiscard]] Result<ReplayOutcome> replay(const ReplayOptions& options);

}  // namespace keelson::drill
