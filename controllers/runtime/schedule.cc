#include "controllers/runtime/schedule.h"

#include <absl/hash/hash.h>

#include <algorithm>
#include <iterator>

#include "controllers/runtime/merge_patch.h"

namespace keelson::controllers {
namespace {

resource::Write finalizers_write(const Object& subject, const std::vector<std::string>& wanted) {
  Json patch;
  patch["metadata"]["finalizers"] = wanted;
  return resource::Write::patch(subject.ref(), std::move(patch));
}

std::optional<resource::Write> status_write(const Object& subject, Json patch) {
  if (patch.empty()) return std::nullopt;
  Json body;
  body["status"] = std::move(patch);
  return resource::Write::patch(subject.ref(), std::move(body), resource::Subresource::status);
}

// Follows the stored status through a plan's writes to it.
class StatusTrail {
 public:
  explicit StatusTrail(const Object& subject) : subject_(subject) {}

  std::optional<resource::Write> write(const Json& members) const {
    return status_write(subject_, merge_patch_for(current(), members));
  }
  void follow(const resource::Write& write) {
    if (!saved_) saved_.emplace(current());
    saved_->merge_patch(write.body.at("status"));
  }

 private:
  const Json& current() const {
    return saved_ ? *saved_ : resource::member(subject_.content, "status");
  }

  const Object& subject_;
  std::optional<Json> saved_;
};

void set_aside_unreachable(Schedule& schedule) {
  auto& steps = schedule.steps;
  const auto blocked = std::ranges::find_if(steps, [](const Step& s) { return !!s.obstacle; });
  if (blocked == steps.end()) return;
  schedule.obstacle = blocked->obstacle;
  const auto rest = std::stable_partition(
      blocked, steps.end(),
      [stage = blocked->stage](const Step& step) { return step.stage == stage && !step.obstacle; });
  std::move(rest, steps.end(), std::back_inserter(schedule.unreachable));
  steps.erase(rest, steps.end());
}

// True if `steps[index]` is a commit with a stage to itself, which more writes can join.
bool can_join(const std::vector<Step>& steps, size_t index) {
  if (index >= steps.size() || steps[index].action.has_value()) return false;
  const int stage = steps[index].stage;
  return (index == 0 || steps[index - 1].stage != stage) &&
         (index + 1 == steps.size() || steps[index + 1].stage != stage);
}

void write_first(std::vector<Step>& steps, resource::Write write) {
  if (!can_join(steps, 0)) steps.insert(steps.begin(), Step{});
  auto& writes = steps.front().commit.writes;
  writes.insert(writes.begin(), std::move(write));
}

void write_last(std::vector<Step>& steps, resource::Write write) {
  if (!can_join(steps, steps.size() - 1)) {
    steps.push_back({.stage = steps.empty() ? 0 : steps.back().stage + 1});
  }
  steps.back().commit.writes.push_back(std::move(write));
}

bool deletes(const std::vector<Step>& steps, const Object& subject) {
  return std::ranges::any_of(steps, [&](const Step& step) {
    return std::ranges::any_of(step.commit.writes, [&](const resource::Write& write) {
      return write.verb == resource::Verb::remove && is_same_object(write.ref, subject.ref());
    });
  });
}

// A status whose only news is the generation is left to the pass that checks the steps at once.
bool can_wait(const resource::Write& write, const Schedule& schedule) {
  const Json& patch = write.body.at("status");
  return patch.size() == 1 && patch.contains("observedGeneration") && !schedule.steps.empty() &&
         !schedule.delay && !schedule.obstacle;
}

std::optional<Json> final_status(Plan& plan, const Object& subject, const Bookkeeping& books,
                                 const std::optional<Note>& obstacle) {
  std::optional<Json> status = plan.wanted_status();
  if (!status) return status;
  if (obstacle) {
    plan.condition(books.failure_condition, false, obstacle->reason, obstacle->message);
  } else {
    plan.drop_condition(books.failure_condition);
  }
  (*status)["conditions"] = plan.conditions().empty() ? Json() : encode_fields(plan.conditions());
  (*status)["observedGeneration"] = subject.metadata.generation;
  return status;
}

}  // namespace

size_t Schedule::fingerprint() const {
  size_t hash = 0;
  for (const Step& step : steps) {
    if (!step.description.empty()) hash = absl::HashOf(hash, step.description);
  }
  return hash;
}

Schedule make_schedule(Plan& plan, const Object& subject, const Bookkeeping& books,
                       const std::vector<resource::Guard>& measured) {
  Schedule schedule{.steps = plan.take_steps(), .notes = plan.notes(), .delay = plan.delay()};
  set_aside_unreachable(schedule);
  std::vector<Step>& steps = schedule.steps;

  StatusTrail trail(subject);
  for (Step& step : steps) {
    if (step.guards_measured) std::ranges::copy(measured, std::back_inserter(step.commit.guards));
    if (auto write = step.status ? trail.write(*step.status) : std::nullopt) {
      trail.follow(*write);
      step.commit.writes.push_back(std::move(*write));
    }
  }
  std::erase_if(steps,
                [](const Step& s) { return !s.action.has_value() && s.commit.writes.empty(); });

  if (const auto status = final_status(plan, subject, books, schedule.obstacle)) {
    auto write = trail.write(*status);
    if (write && !deletes(steps, subject) && !can_wait(*write, schedule))
      write_last(steps, std::move(*write));
  }

  if (books.finalizer.empty()) return schedule;
  const bool is_held = subject.metadata.has_finalizer(books.finalizer);
  if (!is_held && !subject.deleting()) {
    std::vector<std::string> finalizers = subject.metadata.finalizers;
    finalizers.push_back(books.finalizer);
    write_first(steps, finalizers_write(subject, finalizers));
  } else if (is_held && subject.deleting() && plan.is_released() && !schedule.obstacle) {
    std::vector<std::string> finalizers = subject.metadata.finalizers;
    std::erase(finalizers, books.finalizer);
    write_last(steps, finalizers_write(subject, finalizers));
  }
  return schedule;
}

std::optional<resource::Write> failure_write(const Object& subject, const Bookkeeping& books,
                                             const Note& failure, Time now) {
  const Json& status = resource::member(subject.content, "status");
  auto conditions = decode_fields<std::vector<Condition>>(resource::member(status, "conditions"))
                        .value_or(std::vector<Condition>());
  set_condition(conditions,
                {.type = books.failure_condition,
                 .status = Condition::Status::no,
                 .reason = failure.reason,
                 .message = failure.message,
                 .observed_generation = subject.metadata.generation},
                now);
  return status_write(subject,
                      merge_patch_for(status, {{"conditions", encode_fields(conditions)}}));
}

bool is_same_object(const resource::Ref& one, const resource::Ref& other) {
  return one.name == other.name && one.ns == other.ns && one.type.plural == other.type.plural &&
         one.type.group == other.type.group;
}

}  // namespace keelson::controllers
