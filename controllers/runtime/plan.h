// controllers/runtime/plan.h: what a controller means to do about one object, as a value.
//
// Steps run in order, and the first that fails ends the pass. Every write is guarded by the
// revision of the object that the plan is for, and an update or deletion also by the revision at
// which its target was measured. After a conflict the runtime measures again: a plan is never
// replayed. The status is written last, if it differs and no step failed.
#pragma once
#include <absl/functional/function_ref.h>

#include <any>
#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "api/resource/write.h"
#include "controllers/runtime/kind.h"

namespace keelson::controllers {

using Duration = std::chrono::microseconds;

// A reason in CamelCase, and a sentence for a person. Neither may hold a secret.
struct Note {
  std::string reason;
  std::string message;
  bool warning = false;
};

// Either an action for `actuate`, or writes that commit together.
struct Step {
  // It stops or erases something. Deletions are marked already.
  Step& destructive();
  // It cannot succeed. The pass stops before it, writes the status, and is tried again later.
  Step& blocked(std::string reason, std::string message);
  // Records an Event with the description, once the step has succeeded.
  Step& event(std::string reason);
  // The writes commit only if this object is still as it was measured.
  Step& guard(const Object& object);
  template <typename K>
  Step& guard(const Resource<K>& resource) {
    return guard(Object{shape_of<K>().info(), resource.metadata, {}});
  }
  // The same for every object that `measure` was given by its Context, or found to be absent.
  Step& guard_measured();

  std::string description;
  int stage = 0;  // Steps of one stage run in parallel.
  bool is_destructive = false;
  bool guards_measured = false;
  std::optional<Note> obstacle;
  std::string event_reason;
  std::any action;
  resource::Commit commit;
  std::optional<Json> status;  // Members to store in the status; null removes one.
};

enum class Ownership {
  controlled,  // Deleted with its owner, whom its changes wake.
  none,
};

// A `Step&` is good until the next step is added.
class Plan {
 public:
  // `subject` must outlive the plan.
  Plan(const Object& subject, Time now);
  virtual ~Plan() = default;

  [[nodiscard]] Time now() const { return now_; }

  // An object with no namespace goes into the subject's.
  Step& create(Object object, Ownership ownership = Ownership::controlled);
  Step& update(const Object& before, const Object& after);
  Step& remove(const Object& object, std::optional<resource::Propagation> propagation = {});
  // Creates `wanted`, or brings the spec of `found` to it and adds its labels and annotations.
  // Blocked if `found` is not the subject's.
  void ensure(const Object* found, Object wanted);
  Step& write(std::string description, resource::Write write);

  template <typename K>
  Step& create(const Resource<K>& resource, Ownership ownership = Ownership::controlled) {
    return create(encode(resource), ownership);
  }
  template <typename K>
  Step& update(const Resource<K>& before, const Resource<K>& after) {
    return update(encode(before), encode(after));
  }
  template <typename K>
  Step& remove(const Resource<K>& resource, std::optional<resource::Propagation> propagation = {}) {
    return remove(Object{shape_of<K>().info(), resource.metadata, {}}, propagation);
  }
  template <typename K>
  void ensure(const std::optional<Resource<K>>& found, const Resource<K>& wanted) {
    if (!found) return ensure(nullptr, encode(wanted));
    const Object existing = encode(*found);
    ensure(&existing, encode(wanted));
  }

  // Stores the status as it is now, before later steps run: the way to record an intent.
  Step& save_status(std::string description);
  // Removes the controller's finalizer from a subject that is being deleted. Plan it only once the
  // clean-up has been measured.
  void release() { released_ = true; }

  // The steps that `add` plans run side by side.
  void parallel(absl::FunctionRef<void()> add);
  // The writes that `add` plans, `save_status` among them, become one step: all commit or none.
  Step& transaction(std::string description, absl::FunctionRef<void()> add);

  // Sets a condition. Its time moves only when `holds` changes. Empty is Unknown.
  void condition(std::string type, std::optional<bool> holds, std::string reason,
                 std::string message = {});
  void drop_condition(std::string_view type);
  // Records an Event when the pass ends well.
  void event(std::string reason, std::string message);
  void warn(std::string reason, std::string message);

  // Asks for another pass, though nothing changes. The earliest request wins. Without one, a plan
  // that has steps is followed by another pass at once; after a growing delay if they are described
  // just as the last plan's were.
  void again_after(Duration delay);
  void again_at(Time time) { again_after(time - now_); }

  // For the runtime, and for tests of a `plan` function.
  [[nodiscard]] const std::vector<Step>& steps() const { return steps_; }
  [[nodiscard]] std::vector<Step> take_steps() { return std::move(steps_); }
  [[nodiscard]] const std::vector<Condition>& conditions() const { return conditions_; }
  [[nodiscard]] const std::vector<Note>& notes() const { return notes_; }
  [[nodiscard]] std::optional<Duration> delay() const { return delay_; }
  [[nodiscard]] bool is_released() const { return released_; }
  // As `Step::status`, without the conditions. Empty if the controller keeps no status.
  [[nodiscard]] std::optional<Json> wanted_status() const;

 protected:
  Step& add_action(std::string description, std::any action);
  // Makes this the plan of a controller that keeps the status, which `status` points to.
  void keep_status(const Fields& fields, const void* status, std::vector<Condition> conditions);

 private:
  Step& add_step(std::string description);

  const Object& subject_;
  Time now_;
  std::vector<Step> steps_;
  std::vector<Condition> conditions_;
  std::vector<Note> notes_;
  std::optional<Duration> delay_;
  const Fields* status_fields_ = nullptr;
  const void* status_ = nullptr;
  int stage_ = 0;
  bool in_parallel_ = false;
  bool in_transaction_ = false;
  bool released_ = false;
};

// The plan for an object of kind K, by a controller whose `actuate` takes an Action.
template <typename K, typename Action = Nothing>
class PlanFor final : public Plan {
 public:
  PlanFor(const Object& subject, Time now) : Plan(subject, now) {}
  PlanFor(const Object& subject, const Resource<K>& resource, Time now)
      : Plan(subject, now), status(resource.status) {
    if (!subject.kind->has_status) return;
    keep_status(fields_of<typename StatusOf<K>::Type>(), &status, resource.conditions);
  }
  PlanFor(const PlanFor&) = delete;
  PlanFor& operator=(const PlanFor&) = delete;

  Step& act(std::string description, Action action) {
    return add_action(std::move(description), std::move(action));
  }

  typename StatusOf<K>::Type status;  // Starts as the stored one.
};

}  // namespace keelson::controllers
