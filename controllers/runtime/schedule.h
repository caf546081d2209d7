// controllers/runtime/schedule.h: a plan, with the runtime's own writes added: the finalizer, the
// status and its conditions. Pure, and shared by passes and previews, so that the two agree.
#pragma once
#include <optional>
#include <string>
#include <vector>

#include "controllers/runtime/plan.h"

namespace keelson::controllers {

// What the runtime keeps on an object for one controller.
struct Bookkeeping {
  std::string finalizer;
  std::string failure_condition;  // Present, and False, while passes fail or are blocked.
};

struct Schedule {
  // In order, with each `status` turned into a write. A step without a description is the runtime's
  // own; where it can, such a write joins its neighbour's commit instead.
  std::vector<Step> steps;
  std::vector<Step> unreachable;  // Blocked steps, and all of later stages.
  std::optional<Note> obstacle;   // Of the first blocked step.
  std::vector<Note> notes;
  std::optional<Duration> delay;

  // Equal for plans whose steps are described alike. Zero if none is described.
  [[nodiscard]] size_t fingerprint() const;
};

// `measured` are the guards for steps that ask for them.
[[nodiscard]] Schedule make_schedule(Plan& plan, const Object& subject, const Bookkeeping& books,
                                     const std::vector<resource::Guard>& measured);

// The write that shows a failure in the subject's conditions. Empty if they show it already.
[[nodiscard]] std::optional<resource::Write> failure_write(const Object& subject,
                                                           const Bookkeeping& books,
                                                           const Note& failure, Time now);

// True if both name one object, in whichever versions of its kind.
[[nodiscard]] bool is_same_object(const resource::Ref& one, const resource::Ref& other);

}  // namespace keelson::controllers
