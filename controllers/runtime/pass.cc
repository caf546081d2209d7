#include "controllers/runtime/pass.h"

#include <absl/container/flat_hash_set.h>
#include <spdlog/spdlog.h>

#include <algorithm>

namespace keelson::controllers {
namespace {

// Of one stage. It keeps a huge plan from filling the store's queue.
constexpr size_t max_steps_in_flight = 512;
// A taken or missing name usually means that a cache is behind. If it lasts, it is a failure.
constexpr int setbacks_while_stale = 5;
constexpr size_t max_failure_bytes = 1024;

using Ending = PassOutcome::Kind;
using CommitReply = resource::Reply<std::vector<resource::Written>>;

struct Setback {
  Ending kind;
  Note note;
};

// Any text fits a condition: short, and valid UTF-8.
std::string presentable(std::string text) {
  if (text.size() > max_failure_bytes) text.replace(max_failure_bytes, std::string::npos, "...");
  const std::string quoted =
      Json(std::move(text)).dump(-1, ' ', false, Json::error_handler_t::replace);
  return Json::parse(quoted).get<std::string>();
}

bool may_have_taken_effect(const resource::Status& failure) {
  using resource::Reason;
  return failure.reason == Reason::unavailable || failure.reason == Reason::timeout ||
         failure.reason == Reason::internal;
}

Setback step_failure(const Step& step, const Error& error) {
  const std::string_view what = step.description.empty() ? "Store the status or finalizer"
                                                         : std::string_view(step.description);
  return {Ending::failed, {"StepFailed", fmt::format("{}: {}", what, error.message), true}};
}

// Shared by the tasks of its steps. They touch only their own step, and the rest under `mutex_`;
// between stages there is one task.
class Pass : public std::enable_shared_from_this<Pass> {
 public:
  Pass(Runner& runner, WorkQueue::Taken taken)
      : runner_(runner),
        binding_(runner.binding()),
        services_(binding_.services()),
        item_(std::move(taken.item)),
        setbacks_(taken.setbacks),
        was_failing_(taken.failing),
        tenure_(binding_.tenure()) {}

  void begin() {
    Result<ObjectPtr> subject = services_.settle_doubts(binding_.setup().deadline).and_then([&] {
      return binding_.subject_of(item_);
    });
    if (!subject) return end(Ending::failed, subject.error().message);
    if (!*subject) return end(Ending::done);
    subject_ = std::move(*subject);
    version_ = subject_->metadata.version;

    Result<Schedule> schedule = binding_.decide(item_, *subject_);
    if (!schedule) return fail_with({"MeasureFailed", schedule.error().message, true});
    schedule_ = std::move(*schedule);
    next_stage();
  }

 private:
  void next_stage() {
    const std::vector<Step>& steps = schedule_.steps;
    if (setback_ || stage_end_ == steps.size()) return conclude();
    const size_t first = stage_end_;
    while (stage_end_ < steps.size() && steps[stage_end_].stage == steps[first].stage) ++stage_end_;
    unfinished_ = stage_end_ - first;
    const size_t last = std::min(stage_end_, first + max_steps_in_flight) - 1;
    next_step_ = last + 1;
    for (size_t index = first; index < last; ++index) post_step(index);
    run_step(last);
  }

  void post_step(size_t index) {
    runner_.post([self = shared_from_this(), index] { self->run_step(index); });
  }

  void run_step(size_t index) {
    Step& step = schedule_.steps[index];
    if (!binding_.may_act(tenure_) || !announce(Moment::before, step)) {
      return finish_step(step, Setback{Ending::conflict, {}});
    }
    if (step.action.has_value()) {
      const Result<> done = binding_.perform(step.action, subject_.get());
      (void)announce(Moment::after, step);
      return finish_step(step,
                         done ? std::nullopt : std::optional(step_failure(step, done.error())));
    }
    commit(std::move(step.commit), [this, &step](const resource::Reply<void>& reply) {
      (void)announce(Moment::after, step);
      finish_step(step, reply ? std::nullopt : std::optional(refusal(step, reply.error())));
    });
  }

  [[nodiscard]] Setback refusal(const Step& step, const resource::Status& status) const {
    using resource::Reason;
    const bool may_be_stale = status.reason == Reason::already_exists ||
                              status.reason == Reason::not_found ||
                              status.has_cause(resource::cause_namespace_terminating) ||
                              status.has_cause(resource::cause_field_conflict);
    const bool is_race =
        may_be_stale ? setbacks_ < setbacks_while_stale : status.reason == Reason::conflict;
    return is_race ? Setback{Ending::conflict, {}} : step_failure(step, status);
  }

  void finish_step(const Step& step, std::optional<Setback> setback) {
    if (!setback && !step.event_reason.empty()) record({step.event_reason, step.description});
    std::unique_lock lock(mutex_);
    if (!setback && !step.description.empty()) ++report_.steps;
    if (setback && (!setback_ || setback_->kind == Ending::conflict)) setback_ = std::move(setback);
    const bool is_last = --unfinished_ == 0;
    const size_t following = next_step_ < stage_end_ ? next_step_++ : stage_end_;
    const bool has_following = following < stage_end_;
    lock.unlock();
    if (has_following) post_step(following);
    if (!is_last) return;
    // A long chain of actions must not grow the stack.
    if (setback_ || stage_end_ == schedule_.steps.size()) return conclude();
    runner_.post([self = shared_from_this()] { self->next_stage(); });
  }

  // Sends the writes, guarded by the subject's revision. `then` runs as a task, once the caches
  // show them.
  template <typename Then>
  void commit(resource::Commit commit, Then then) {
    const resource::Ref subject = subject_->ref();
    std::unique_lock lock(mutex_);
    const Revision version = version_;
    lock.unlock();

    std::vector<resource::Ref> refs;
    bool writes_subject = false;
    for (resource::Write& write : commit.writes) {
      if (write.manager.empty()) write.manager = binding_.name();
      refs.push_back(write.ref);
      if (!is_same_object(write.ref, subject)) continue;
      writes_subject = true;
      write.if_version = version;
      write.if_uid = subject_->metadata.uid;
    }
    std::erase_if(commit.guards, [&](const auto& one) { return is_same_object(one.ref, subject); });
    if (!writes_subject) commit.guards.push_back({subject, version, {}});
    commit.term = tenure_.term;

    services_.commits.send(std::move(commit), [self = shared_from_this(), refs = std::move(refs),
                                               then](CommitReply reply) mutable {
      if (!reply && may_have_taken_effect(reply.error())) ++self->services_.doubts;
      Runner& runner = self->runner_;
      runner.post([self = std::move(self), refs = std::move(refs), then,
                   reply = std::move(reply)]() mutable {
        if (!reply) return then(tl::unexpected(std::move(reply.error())));
        self->take_in(refs, std::move(*reply));
        then({});
      });
    });
  }

  void take_in(const std::vector<resource::Ref>& refs, std::vector<resource::Written> results) {
    // A commit may write an object more than once. Its last result is the one that was stored.
    absl::flat_hash_set<std::string> taken;
    for (size_t i = results.size(); i-- > 0;) {
      resource::Written& written = results[i];
      if (written.effect == resource::Effect::unchanged) continue;
      if (results.size() > 1 && !taken.emplace(resource::uid_of(written.object)).second) continue;
      {
        const std::lock_guard lock(mutex_);
        report_.outcome.writes.push_back(written.revision);
        if (is_same_object(refs[i], subject_->ref())) version_ = written.revision;
      }
      services_.informers.write_through(refs[i].type, std::move(written));
    }
  }

  void conclude() {
    if (setback_ && setback_->kind == Ending::conflict) return end(Ending::conflict);
    if (setback_) return fail_with(std::move(setback_->note));
    report_.outcome.delay = schedule_.delay;
    report_.outcome.fingerprint = schedule_.fingerprint();
    for (const Note& note : schedule_.notes) record(note);
    if (!schedule_.obstacle) return end(Ending::done);
    // The status has said so already.
    if (is_news(*subject_, *schedule_.obstacle)) record(*schedule_.obstacle);
    report_.is_blocked = true;
    end(Ending::failed, schedule_.obstacle->message);
  }

  void fail_with(Note note) {
    if (!binding_.may_act(tenure_)) return end(Ending::conflict);
    note.message = presentable(std::move(note.message));
    const ObjectPtr current = item_.cache->get(item_.key);
    if (!current || current->metadata.version != version_) return end(Ending::failed, note.message);
    if (is_news(*current, note)) {
      spdlog::warn("controller {}: {}: {}", binding_.name(), subject_->title(), note.message);
      record(note);
    }
    auto write = shows_conditions() ? failure_write(*current, binding_.books(), note,
                                                    services_.options.clock->now())
                                    : std::nullopt;
    if (!write) return end(Ending::failed, note.message);
    resource::Commit showing;
    showing.writes.push_back(std::move(*write));
    commit(std::move(showing), [this, message = note.message](const resource::Reply<void>&) {
      end(Ending::failed, message);
    });
  }

  [[nodiscard]] bool shows_conditions() const {
    const Shape* shape = binding_.subject_input().shape;
    return shape != nullptr && shape->info()->has_status;
  }

  // A failure is announced once, and not at each retry.
  [[nodiscard]] bool is_news(const Object& object, const Note& note) const {
    if (!shows_conditions()) return !was_failing_;
    return failure_write(object, binding_.books(), note, Time()).has_value();
  }

  [[nodiscard]] bool announce(Moment moment, const Step& step) {
    return !services_.options.on_step ||
           services_.announce(moment, describe(binding_.name(), subject_.get(), step));
  }

  void record(const Note& note) {
    if (services_.halted) return;
    services_.events.record(binding_.name(), *subject_,
                            {note.reason, presentable(note.message), note.warning}, tenure_.term);
  }

  void end(Ending kind, const std::string& failure = {}) {
    report_.outcome.kind = kind;
    if (kind == Ending::failed) report_.failure = item_.key.text() + ": " + failure;
    runner_.finish_pass(item_, std::move(report_));
  }

  Runner& runner_;
  Binding& binding_;
  Services& services_;
  const Item item_;
  const int setbacks_;
  const bool was_failing_;
  const Tenure tenure_;
  ObjectPtr subject_;  // As measured.
  Schedule schedule_;
  size_t stage_end_ = 0;

  std::mutex mutex_;
  Revision version_;  // The subject's, after this pass's own writes.
  size_t next_step_ = 0;
  size_t unfinished_ = 0;
  std::optional<Setback> setback_;
  PassReport report_;
};

}  // namespace

void run_pass(Runner& runner, WorkQueue::Taken taken) {
  std::make_shared<Pass>(runner, std::move(taken))->begin();
}

}  // namespace keelson::controllers
