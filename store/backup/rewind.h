// store/backup/rewind.h: takes a running store back to an earlier state, by ordinary new writes.
//
// A key that has a lease, or had one then, is left alone: it says who is alive or who leads.
#pragma once
#include "store/backup/image.h"

namespace keelson {

struct RewindScope {
  std::string prefix;             // Only keys that start with this.
  std::vector<std::string> kept;  // But none that start with one of these.
};

struct RewindStep {
  enum class Action { create, update, erase };
  Action action = Action::update;
  std::string key;
  std::string value;  // What the key is to hold.
  Revision created;   // Of the key then, or now if it is to be erased.
};

struct RewindPlan {
  Revision target;
  std::unique_ptr<View> present;  // What the target was compared with.
  // Writes and then erasures, each oldest key first, so that owners come before what they own.
  std::vector<RewindStep> steps;
  int64_t left_alone = 0;  // Keys that differ, but are leased or kept.
};

// From the store's own history, at a cost that grows with the changes since `target`. `compacted`
// if the store no longer has that revision.
[[nodiscard]] Result<RewindPlan> plan_rewind(const Store& store, Revision target,
                                             const RewindScope& scope);
// To the state of an image, at the cost of reading both.
[[nodiscard]] Result<RewindPlan> plan_rewind(const Store& store, const Image& past,
                                             const RewindScope& scope);

// A rewind within both limits is one commit. A larger one is saved first, and then committed in
// parts of this size.
constexpr size_t rewind_part_steps = 4096;
constexpr size_t rewind_part_bytes = size_t{3} << 20;

struct Rewound {
  Revision before;  // Rewinding to this undoes the rewind.
  Revision after;
};

// Gives each key of the plan its earlier state, even if it has been written since the plan was
// made. One call at a time. If it fails part of the way, the same rewind can be planned again.
[[nodiscard]] Result<Rewound> apply_rewind(Store& store, const RewindPlan& plan,
                                           const Progress& progress = {});

// Commits the rest of a rewind that a crash interrupted. False if there was none.
[[nodiscard]] Result<bool> finish_rewind(Store& store);

}  // namespace keelson
