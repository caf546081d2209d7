#include "controllers/autoscaler/controller.h"

#include <algorithm>
#include <mutex>

#include "controllers/autoscaler/policy.h"
#include "controllers/autoscaler/target.h"

namespace keelson::autoscaler {
namespace {

using controllers::Context;
using controllers::Duration;
using controllers::Note;

// A timer may ring a little before the wall clock says that it is due.
constexpr std::chrono::milliseconds timer_slack(50);

// What one Autoscaler remembers from period to period.
struct Memory {
  std::string uid;  // Of the Autoscaler, and of its target.
  std::optional<Time> measured_at;
  Duration elapsed{};  // Time spent measuring. A leap of the clock, or a pause, adds little.
  std::map<std::string, reach::CpuSample> samples;  // By the uid of the Process.
  std::vector<Usage> usage;
  std::optional<Note> blindness;  // Why there is no sample at all.
  History history;
  int64_t decided_generation = 0;
  Decision decision;  // One for each period, however many passes it has.
};

struct ScaleView {
  std::variant<Target, Note> target;
  std::optional<Note> blindness;
  Decision decision;
  Duration until_next{};
};

double requested_cores(const process::ProcessObject& process) {
  const auto& requests = process.spec.requests;
  const int64_t millis =
      requests && !requests->cpu.empty() ? process::cpu_in_millis(requests->cpu) : 0;
  return millis > 0 ? static_cast<double>(millis) / 1000 : 1;
}

// Empty if the program was restarted between the two.
std::optional<double> cores_between(const reach::CpuSample& before, const reach::CpuSample& after) {
  if (before.run != after.run || after.at <= before.at || after.used < before.used) {
    return std::nullopt;
  }
  return std::chrono::duration<double>(after.used - before.used) / (after.at - before.at);
}

class AutoscalerController final : public controllers::Controller<Autoscaler, ScaleView> {
 public:
  explicit AutoscalerController(std::shared_ptr<reach::Reach> reach)
      : Controller("autoscaler"), reach_(std::move(reach)) {}

  void setup(controllers::Setup& setup) override {
    declare_targets(setup);
    setup.workers = 8;  // A silent node keeps one waiting.
    setup.max_backoff = std::chrono::seconds(15);
  }

  void begin_term() override {
    const std::lock_guard lock(mutex_);
    memories_.clear();
  }

  void forget(const controllers::Metadata& last) override {
    const std::lock_guard lock(mutex_);
    memories_.erase(last.key());
  }

  Result<ScaleView> measure(const AutoscalerObject& autoscaler, Context& context) override {
    KEELSON_LET(found, find_target(autoscaler, context));
    const Duration period = autoscaler.spec.period;
    const Target* target = std::get_if<Target>(&found);
    if (target != nullptr && target->replicas == 0) {
      found = Note{"Suspended", target->title + " is scaled to 0; scale it up to resume"};
      target = nullptr;
    }
    if (target == nullptr) {
      if (!context.previewing()) forget(autoscaler.metadata);
      return ScaleView{.target = std::move(found), .until_next = period};
    }

    const Time now = context.now();
    Memory memory = recall(autoscaler.metadata.key(), autoscaler.metadata.uid + target->uid);
    const Duration since = memory.measured_at ? now - *memory.measured_at : period;
    // A preview asks no machine, and goes by the last period.
    const bool is_due =
        (since < Duration() || since + timer_slack >= period) && !context.previewing();
    if (is_due) {
      KEELSON_LET(members, find_members(autoscaler, *target, context));
      sample(members, autoscaler.spec, now, memory);
      memory.elapsed += std::clamp(since, Duration(), 2 * period);
      memory.measured_at = now;
    }
    if (is_due || memory.decided_generation != autoscaler.metadata.generation) {
      memory.decision = decide_count(autoscaler.spec, target->replicas, memory.usage,
                                     memory.elapsed, memory.history);
      memory.decided_generation = autoscaler.metadata.generation;
    }
    ScaleView view{std::move(found), memory.blindness, memory.decision,
                   is_due ? period : period - since};
    if (!context.previewing()) remember(autoscaler.metadata.key(), std::move(memory));
    return view;
  }

  void plan(const AutoscalerObject& /*autoscaler*/, const ScaleView& view,
            Plan& plan) const override {
    plan.again_after(view.until_next);
    Autoscaler::Status& status = plan.status;
    if (const Note* obstacle = std::get_if<Note>(&view.target)) {
      status = {.reason = obstacle->reason,
                .message = obstacle->message,
                .last_scale_time = status.last_scale_time};
      return plan.condition(process::ready_condition, false, obstacle->reason, obstacle->message);
    }
    const auto& target = std::get<Target>(view.target);
    const Decision& decision = view.decision;
    status = {.current_replicas = target.replicas,
              .desired_replicas = decision.to,
              .measured_replicas = decision.measured,
              .cpu_percent = decision.cpu_percent,
              .reason = decision.reason,
              .message = decision.message,
              .last_scale_time = status.last_scale_time};
    const Note ready = view.blindness.value_or(Note{"Measuring"});
    plan.condition(process::ready_condition, !view.blindness, ready.reason, ready.message);

    // If the count has moved since, by this decision or by a user, the next period judges it.
    if (target.replicas != decision.from || decision.to == decision.from) return;
    auto write = resource::Write::patch(target.ref, {{"spec", {{"replicas", decision.to}}}},
                                        resource::Subresource::scale);
    write.if_version = target.version;
    status.last_scale_time = plan.now();
    controllers::Step& step = plan.write(fmt::format("Scale {} from {} to {}: {}", target.title,
                                                     decision.from, decision.to, decision.message),
                                         std::move(write));
    step.event("Scaled");
    if (decision.to < decision.from) step.destructive();
  }

 private:
  void sample(const std::vector<process::ProcessObject>& members, const Autoscaler::Spec& spec,
              Time now, Memory& memory) {
    std::vector<reach::Place> places;
    places.reserve(members.size());
    for (const process::ProcessObject& member : members) {
      places.push_back({member.metadata.key(), member.metadata.uid, member.status.node});
    }
    const std::vector<Result<reach::CpuSample>> samples = reach_->cpu(places);
    const auto earlier = std::exchange(memory.samples, {});
    memory.usage.assign(members.size(), {});
    for (size_t i = 0; i < members.size(); ++i) {
      const process::ProcessObject& member = members[i];
      const std::optional<Time>& started = member.status.start_time;
      const bool is_warming = started && spec.warm_up.count() > 0 && now - *started < spec.warm_up;
      Usage& usage = memory.usage[i];
      usage = {.requested = requested_cores(member),
               .ready = member.is(process::ready_condition) && !is_warming};
      if (!samples[i]) continue;
      memory.samples[member.metadata.uid] = *samples[i];
      const auto before = earlier.find(member.metadata.uid);
      if (before != earlier.end()) usage.used = cores_between(before->second, *samples[i]);
    }

    memory.blindness.reset();
    if (members.empty()) {
      memory.blindness =
          Note{"NoReplicas", "no Process of the target is in service; see `selector`"};
    } else if (memory.samples.empty()) {
      memory.blindness = Note{"CannotMeasure", samples.front().error().message};
    }
  }

  Memory recall(const Key& key, const std::string& uid) {
    const std::lock_guard lock(mutex_);
    const auto found = memories_.find(key);
    return found != memories_.end() && found->second.uid == uid ? found->second
                                                                : Memory{.uid = uid};
  }

  void remember(const Key& key, Memory memory) {
    const std::lock_guard lock(mutex_);
    memories_[key] = std::move(memory);
  }

  const std::shared_ptr<reach::Reach> reach_;
  std::mutex mutex_;
  std::map<Key, Memory> memories_;
};

}  // namespace

std::shared_ptr<controllers::Reconciler> make_controller(std::shared_ptr<reach::Reach> reach) {
  return std::make_shared<AutoscalerController>(std::move(reach));
}

}  // namespace keelson::autoscaler
