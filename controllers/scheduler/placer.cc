// The scheduler proper: stores the board's verdict on each Process.
//
// The status belongs to the Process's node. So this controller keeps none of its own, and patches
// only the members that are its to set, and the rest only while no node can speak for the Process.
#include "controllers/runtime/merge_patch.h"
#include "controllers/scheduler/desk.h"
#include "controllers/volume/kind.h"

namespace keelson::scheduler {
namespace {

using controllers::Json;
using controllers::Object;
using process::Phase;
using process::ProcessObject;

constexpr const char* node_index = "node";

struct Placing {
  ProcessObject process;
  std::optional<volume::VolumeObject> volume;
  Verdict verdict;
  bool is_preview = false;
  bool is_remote = false;  // No controller here can show what its node will do.
};

class PlacingPlanner {
 public:
  using Plan = controllers::PlanFor<Object>;

  PlacingPlanner(const Object& subject, const Placing& placing, Plan& plan)
      : subject_(subject),
        placing_(placing),
        verdict_(placing.verdict),
        plan_(plan),
        after_(placing.process) {}

  void decide() {
    if (verdict_.again_after) plan_.again_after(*verdict_.again_after);
    switch (verdict_.kind) {
      case Verdict::Kind::stay:
        return stay();
      case Verdict::Kind::place:
        return place();
      case Verdict::Kind::move:
        return move();
      case Verdict::Kind::wait:
        return wait();
      case Verdict::Kind::unreachable:
        return report_silence();
      case Verdict::Kind::revoke:
        return revoke();
      case Verdict::Kind::release:
        return plan_.release();
    }
  }

 private:
  void not_ready(const process::Obstacle& why, bool is_known = true) {
    using Status = controllers::Condition::Status;
    controllers::set_condition(after_.conditions,
                               {.type = process::ready_condition,
                                .status = is_known ? Status::no : Status::unknown,
                                .reason = why.reason,
                                .message = why.message,
                                .observed_generation = after_.metadata.generation},
                               plan_.now());
    after_.observed_generation = after_.metadata.generation;
  }

  // Null if the status is as stored. An empty description keeps the step out of previews.
  controllers::Step* store(std::string description) {
    const auto status_of = [](const ProcessObject& process) {
      ProcessObject bare;
      bare.conditions = process.conditions;
      bare.observed_generation = process.observed_generation;
      bare.status = process.status;
      return Json(std::move(controllers::encode(bare).content["status"]));
    };
    const Json before = status_of(placing_.process);
    Json members = status_of(after_);
    for (const auto& member : before.items()) members.emplace(member.key(), nullptr);
    Json patch;
    patch["status"] = controllers::merge_patch_for(before, members);
    if (patch["status"].empty()) return nullptr;
    // Whoever lists a Process that was never placed should see its phase.
    if (!subject_.content.contains("status")) patch["status"].update(members);
    return &plan_.write(
        std::move(description),
        resource::Write::patch(subject_.ref(), std::move(patch), resource::Subresource::status));
  }

  void place_volume(const std::string& node) {
    if (!placing_.volume || !placing_.volume->spec.node.empty()) return;
    volume::VolumeObject placed = *placing_.volume;
    placed.spec.node = node;
    plan_.update(*placing_.volume, placed).description += " to keep it on node " + node;
  }

  void stay() {
    const ProcessObject& process = placing_.process;
    if (!process.status.node.empty() && !process.deleting()) place_volume(process.status.node);
    if (process.status.moving_to != verdict_.node) {
      after_.status.moving_to = verdict_.node;
      store(fmt::format("Let it stay on node {}", process.status.node));
    }
    if (!placing_.is_preview || !placing_.is_remote) return;
    if (process.deleting()) {
      plan_
          .act(fmt::format("Stop it on node {}, and erase its logs and files", process.status.node),
               {})
          .destructive();
      return;
    }
    if (process.status.spec_hash == process::spec_hash(process.spec)) return;
    if (process.status.pid == 0) {
      plan_.act(fmt::format("Start it on node {}", process.status.node), {});
    } else {
      plan_.act(fmt::format("Restart it on node {}", process.status.node), {}).destructive();
    }
  }

  void place() {
    after_.status.node = verdict_.node;
    after_.status.moving_to.clear();
    after_.status.fenced = verdict_.fenced;
    // With one node there is no choice to speak of.
    const std::string description =
        verdict_.is_only_node ? "" : "Place it on node " + verdict_.node;
    controllers::Step& step = plan_.transaction("", [&] {
      store({});
      place_volume(verdict_.node);
    });
    step.description = description;
    if (!verdict_.is_only_node) step.event("Placed");
  }

  void move() {
    after_.status.moving_to = verdict_.node;
    if (auto* step = store(
            fmt::format("Move it to node {}, since {}", verdict_.node, verdict_.why.message))) {
      step->destructive().event("Moving");
    }
  }

  void wait() {
    if (placing_.is_preview) {
      plan_.act(after_.deleting() ? "Finish deleting it" : "Place it on a node", {})
          .blocked(verdict_.why.reason, verdict_.why.message);
      return;
    }
    after_.status.moving_to.clear();
    // What has ended keeps the reason why.
    if (!process::has_ended_for_good(after_)) not_ready(verdict_.why);
    if (store({}) != nullptr) plan_.warn(verdict_.why.reason, verdict_.why.message);
  }

  void report_silence() {
    not_ready(verdict_.why, verdict_.fenced);
    if (store({}) != nullptr) plan_.warn(verdict_.why.reason, verdict_.why.message);
  }

  void revoke() {
    process::Process::Status& status = after_.status;
    const std::string node = std::exchange(status.node, {});
    status.fenced = false;
    status.pid = 0;
    if (!process::has_ended_for_good(after_)) {
      if (status.phase == Phase::running) {
        status.exit_code.reset();
        status.last_exit =
            process::Exit{.reason = verdict_.why.reason, .message = verdict_.why.message};
      }
      status.phase = Phase::pending;
      not_ready(verdict_.why);
    }
    store(fmt::format("Take it off node {}, since {}", node, verdict_.why.message))
        ->event("NodeLost");
  }

  const Object& subject_;
  const Placing& placing_;
  const Verdict& verdict_;
  Plan& plan_;
  ProcessObject after_;
};

// Whether a verdict could be another, given more Processes: they take room, and sway a choice.
bool depends_on_others(const ProcessObject& process, const Verdict& verdict, size_t nodes) {
  const bool takes_room = Demand::of(process).takes_room();
  if (nodes <= 1) return takes_room && process.status.node.empty();
  return takes_room || verdict.kind == Verdict::Kind::place || verdict.kind == Verdict::Kind::move;
}

class Placer final : public controllers::Controller<Object, Placing> {
 public:
  explicit Placer(std::shared_ptr<Desk> desk) : Controller("scheduler"), desk_(std::move(desk)) {}

  void setup(controllers::Setup& setup) override {
    setup.subject().kind = controllers::shape_of<process::Process>().info();
    setup.defines<process::Process>();
    // The node's own. It is stored with the placement, which saves the node a commit.
    setup.finalizer = process::process_finalizer;
    setup.reads<volume::Volume>();
    setup.max_backoff = std::chrono::seconds(5);
    // The board wakes what a Node's change concerns, but a preview has no Node controller to tell
    // it.
    setup.subject().indexes[node_index] = [](const Object& process) {
      return std::vector{
          std::string(resource::text_of(resource::member(process.content, "status", "node")))};
    };
    setup.input<node::Node>().trigger = [](const controllers::Change& change,
                                           controllers::Wakeups& wakeups) {
      if (!change.before || !change.after) return;
      const Object& before = *change.before;
      const Object& after = *change.after;
      if (before.metadata.labels != after.metadata.labels ||
          before.deleting() != after.deleting() ||
          resource::member(before.content, "spec") != resource::member(after.content, "spec")) {
        wakeups.wake_indexed(node_index, after.metadata.name);
      }
    };
    desk_->process_waker = setup.waker();
  }

  Result<Placing> measure(const Object& subject, controllers::Context& context) override {
    KEELSON_LET(process, controllers::decode<process::Process>(subject));
    Placing placing{.process = std::move(process), .is_preview = context.previewing()};
    const ProcessObject& judged = placing.process;
    placing.is_remote = judged.status.node != desk_->options().local_node;
    VolumeSite site;
    if (!judged.spec.volume.empty()) {
      KEELSON_LET(volume, context.get<volume::Volume>(judged.metadata.ns, judged.spec.volume));
      if (!volume && !placing.is_preview) {
        // A set makes both in one commit, which the two caches need not show at the same moment.
        KEELSON_LET(stored, context.fetch(controllers::shape_of<volume::Volume>().info(),
                                          {judged.metadata.ns, judged.spec.volume}));
        if (stored) {
          KEELSON_LET(decoded, controllers::decode<volume::Volume>(*stored));
          volume = std::move(decoded);
        }
      }
      if (volume) site = {true, volume->spec.node};
      placing.volume = std::move(volume);
    }
    size_t nodes = 0;
    const auto decide = [&](const Desk::View& view) {
      nodes = view.board.fleet().size();
      placing.verdict = view.board.decide(judged, site, view.now);
      if (placing.is_preview && judged.deleting()) {
        view.board.erase_process(judged.metadata.key(), judged.metadata.uid);
      }
    };
    KEELSON_TRY(desk_->consult(context, decide));
    // A replay has a preview for each revision, so none reads every Process unless it must.
    if (placing.is_preview && depends_on_others(judged, placing.verdict, nodes)) {
      KEELSON_LET(has_grown, Desk::complete_preview(context));
      if (has_grown) KEELSON_TRY(desk_->consult(context, decide));
    }
    return placing;
  }

  void plan(const Object& subject, const Placing& placing, Plan& plan) const override {
    PlacingPlanner(subject, placing, plan).decide();
  }

  void forget(const controllers::Metadata& last) override {
    desk_->amend([&](Board& board) { board.erase_process(last.key(), last.uid); });
  }

  // Opens the term even if there is no object to bring a pass.
  Result<std::vector<controllers::Tagged<controllers::Nothing>>> survey(
      controllers::Context& context) override {
    if (!context.previewing()) KEELSON_TRY(desk_->consult(context, [](const Desk::View&) {}));
    return {};
  }

 private:
  const std::shared_ptr<Desk> desk_;
};

}  // namespace

std::shared_ptr<controllers::Reconciler> make_placer(std::shared_ptr<Desk> desk) {
  return std::make_shared<Placer>(std::move(desk));
}

}  // namespace keelson::scheduler
