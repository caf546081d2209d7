#include "controllers/runtime/plan.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "controllers/runtime/merge_patch.h"

namespace keelson::controllers {
namespace {

OwnerReference reference_to(const Object& owner) {
  return {.api_version = owner.kind->type.api_version(),
          .kind = owner.kind->kind,
          .name = owner.metadata.name,
          .uid = owner.metadata.uid,
          .controller = true,
          .block_owner_deletion = true};
}

void add_all(std::map<std::string, std::string>& to,
             const std::map<std::string, std::string>& from) {
  for (const auto& [name, value] : from) to[name] = value;
}

}  // namespace

Step& Step::destructive() {
  is_destructive = true;
  return *this;
}

Step& Step::blocked(std::string reason, std::string message) {
  obstacle = Note{std::move(reason), std::move(message), true};
  return *this;
}

Step& Step::event(std::string reason) {
  event_reason = std::move(reason);
  return *this;
}

Step& Step::guard(const Object& object) {
  commit.guards.push_back({object.ref(), object.metadata.version, {}});
  return *this;
}

Step& Step::guard_measured() {
  guards_measured = true;
  return *this;
}

Plan::Plan(const Object& subject, Time now) : subject_(subject), now_(now) {}

Step& Plan::add_step(std::string description) {
  if (in_transaction_) return steps_.back();
  return steps_.emplace_back(
      Step{.description = std::move(description), .stage = in_parallel_ ? stage_ : ++stage_});
}

Step& Plan::add_action(std::string description, std::any action) {
  if (in_transaction_) throw std::logic_error("a transaction can hold only writes, not an action");
  Step& step = add_step(std::move(description));
  step.action = std::move(action);
  return step;
}

Step& Plan::write(std::string description, resource::Write write) {
  Step& step = add_step(std::move(description));
  if (write.verb == resource::Verb::remove) step.destructive();
  step.commit.writes.push_back(std::move(write));
  return step;
}

Step& Plan::create(Object object, Ownership ownership) {
  Metadata& metadata = object.metadata;
  if (metadata.ns.empty() && object.kind->namespaced) metadata.ns = subject_.metadata.ns;
  // The garbage collector would take an owner in another namespace to be gone.
  const bool can_own = !subject_.kind->namespaced || metadata.ns == subject_.metadata.ns;
  if (ownership == Ownership::controlled) metadata.owners.push_back(reference_to(subject_));

  std::string description = "Create " + object.title();
  const KindPtr kind = object.kind;
  Step& step = write(std::move(description),
                     resource::Write::create(kind->type, std::move(object).to_json()));
  if (ownership == Ownership::controlled && !can_own) {
    step.blocked("CannotOwn", subject_.title() + " can own objects only in its own namespace");
  }
  return step;
}

Step& Plan::update(const Object& before, const Object& after) {
  return write("Update " + before.title(), update_between(before, after));
}

Step& Plan::remove(const Object& object, std::optional<resource::Propagation> propagation) {
  auto removal = resource::Write::remove(object.ref(), propagation);
  removal.if_version = object.metadata.version;
  removal.if_uid = object.metadata.uid;
  return write("Delete " + object.title(), std::move(removal));
}

void Plan::ensure(const Object* found, Object wanted) {
  if (found == nullptr) {
    create(std::move(wanted));
    return;
  }
  if (!found->metadata.is_owned_by(subject_.metadata.uid)) {
    create(std::move(wanted))
        .blocked("NameTaken", fmt::format("{} exists, and does not belong to {}", found->title(),
                                          subject_.title()));
    return;
  }
  Object after{found->kind, found->metadata, std::move(wanted.content)};
  add_all(after.metadata.labels, wanted.metadata.labels);
  add_all(after.metadata.annotations, wanted.metadata.annotations);
  resource::Write change = update_between(*found, after);
  if (!change.body.empty()) write("Update " + found->title(), std::move(change));
}

Step& Plan::save_status(std::string description) {
  std::optional<Json> status = wanted_status();
  if (!status) throw std::logic_error("this controller keeps no status to save");
  (*status)["conditions"] = conditions_.empty() ? Json() : encode_fields(conditions_);
  Step& step = add_step(std::move(description));
  step.status = std::move(status);
  return step;
}

void Plan::parallel(absl::FunctionRef<void()> add) {
  if (!in_parallel_) ++stage_;
  const bool outer = std::exchange(in_parallel_, true);
  add();
  in_parallel_ = outer;
}

Step& Plan::transaction(std::string description, absl::FunctionRef<void()> add) {
  add_step(std::move(description));
  const bool outer = std::exchange(in_transaction_, true);
  add();
  in_transaction_ = outer;
  return steps_.back();
}

void Plan::condition(std::string type, std::optional<bool> holds, std::string reason,
                     std::string message) {
  using Status = Condition::Status;
  set_condition(conditions_,
                {.type = std::move(type),
                 .status = !holds   ? Status::unknown
                           : *holds ? Status::yes
                                    : Status::no,
                 .reason = std::move(reason),
                 .message = std::move(message),
                 .observed_generation = subject_.metadata.generation},
                now_);
}

void Plan::drop_condition(std::string_view type) {
  std::erase_if(conditions_, [&](const Condition& one) { return one.type == type; });
}

void Plan::event(std::string reason, std::string message) {
  notes_.push_back({std::move(reason), std::move(message), false});
}

void Plan::warn(std::string reason, std::string message) {
  notes_.push_back({std::move(reason), std::move(message), true});
}

void Plan::again_after(Duration delay) {
  // Far enough to mean never, and near enough that no clock overflows.
  constexpr Duration longest = std::chrono::days(365);
  delay_ = std::clamp(delay, Duration(), delay_.value_or(longest));
}

std::optional<Json> Plan::wanted_status() const {
  if (status_fields_ == nullptr) return std::nullopt;
  return std::make_optional(status_fields_->encode_every_member(status_));
}

void Plan::keep_status(const Fields& fields, const void* status,
                       std::vector<Condition> conditions) {
  status_fields_ = &fields;
  status_ = status;
  conditions_ = std::move(conditions);
}

}  // namespace keelson::controllers
